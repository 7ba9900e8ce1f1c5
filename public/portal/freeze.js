// Only a POST seals heads, so a page that names no checkpoint asks for one by a form.

const form = document.getElementById("freeze");
if (form instanceof HTMLFormElement) form.requestSubmit();
