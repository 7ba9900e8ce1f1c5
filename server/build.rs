//! Lists the files of `public/` and `style/`, which the binary embeds.

use std::{env, error::Error, fs, path::PathBuf};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let mut code = String::new();
    for (constant, folder) in [("PUBLIC", "public"), ("STYLE", "style")] {
        println!("cargo::rerun-if-changed={folder}");
        code += &format!("pub const {constant}: &[(&str, &str)] = &[");
        for item in WalkDir::new(root.join(folder)).sort_by_file_name() {
            let path = item?.into_path();
            let name = path.strip_prefix(root.join(folder))?.to_string_lossy().replace('\\', "/");
            if [".js", ".css", ".svg", ".json"].iter().any(|ending| name.ends_with(ending)) {
                code += &format!("({name:?}, include_str!({path:?})),");
            }
        }
        code += "];\n";
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("assets.rs"), code)?)
}
