//! Prints the licences of the grammars that colour code. They are in the program, so a release ships this.

fn main() {
    println!("{}", two_face::acknowledgement::listing().to_md());
}
