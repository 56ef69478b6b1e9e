fn main() -> Result<(), a2a_build::Error> {
    a2a_build::peer("supplier", "cards/supplier.json")
}
