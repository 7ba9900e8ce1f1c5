//! Lists the files of `public/` and `style/`, which the binary embeds.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
};

fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for item in fs::read_dir(folder)? {
        let path = item?.path();
        if path.is_dir() { found.extend(files(&path)?) } else { found.push(path) }
    }
    found.sort();
    Ok(found)
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut code = String::new();
    for (constant, folder) in [("PUBLIC", "public"), ("STYLE", "style")] {
        println!("cargo::rerun-if-changed={folder}");
        code += &format!("pub const {constant}: &[(&str, &str)] = &[");
        for path in files(&root.join(folder))? {
            let name = path.strip_prefix(root.join(folder))?.to_string_lossy().replace('\\', "/");
            if [".js", ".css", ".svg", ".json"].iter().any(|ending| name.ends_with(ending)) {
                code += &format!("({name:?}, include_str!({path:?})),");
            }
        }
        code += "];\n";
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("assets.rs"), code)?)
}
