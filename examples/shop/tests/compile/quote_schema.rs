use a2a_runtime::Agent;

fn main() {
    let contract = shop::Shop::contract();
    let quote = contract.skills.iter().find(|skill| skill.id == "quote").unwrap();
    assert_eq!(quote.input["properties"]["quantity"]["minimum"], 1);
    assert_eq!(quote.input["required"].to_string(), r#"["sku","quantity"]"#);
}
