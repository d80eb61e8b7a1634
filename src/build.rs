// Both folders are compiled into the binary, and Cargo would not notice a new file in either.
fn main() {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=skills");
}
