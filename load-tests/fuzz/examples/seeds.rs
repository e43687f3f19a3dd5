//! Writes each target's first inputs into `corpus/`.

fn main() -> std::io::Result<()> {
    for (name, _, seeds) in whorl_fuzz::targets() {
        let folder = format!("corpus/{name}");
        std::fs::create_dir_all(&folder)?;
        seeds.iter().enumerate().try_for_each(|(number, seed)| std::fs::write(format!("{folder}/{number}"), seed))?;
    }
    Ok(())
}
