// A sign-in link is redeemed by a POST, so that a mail scanner which merely fetches it does not use it up.

const form = document.getElementById("redeem");
if (form instanceof HTMLFormElement) form.requestSubmit();
