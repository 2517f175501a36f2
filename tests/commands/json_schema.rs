//! Checks a value against the part of JSON Schema that our schemas use.

use serde_json::Value;

pub struct Checker<'a> {
    /// What a `$ref` points into.
    pub root: &'a Value,
    /// Whether a key that `properties` does not name is a fault.
    pub is_closed: bool,
}

impl<'a> Checker<'a> {
    pub fn resolve(&self, schema: &'a Value) -> &'a Value {
        schema["$ref"].as_str().map_or(schema, |target| self.root.pointer(&target[1..]).expect(target))
    }

    pub fn check(&self, schema: &'a Value, value: &Value) -> Result<(), String> {
        let schema = self.resolve(schema);
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let holds = |schema: &'a Value| self.check(schema, value).is_ok();
        let has_type = |name: &Value| match value {
            Value::Null => name == "null",
            Value::Bool(_) => name == "boolean",
            Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
            Value::String(_) => name == "string",
            Value::Array(_) => name == "array",
            Value::Object(_) => name == "object",
        };
        let matches = |pattern: &Value| {
            value.as_str().is_none_or(|text| regex::Regex::new(pattern.as_str().unwrap()).unwrap().is_match(text))
        };
        let fits = *schema != false
            && schema.get("type").is_none_or(|name| has_type(name) || list("type").any(has_type))
            && schema.get("const").is_none_or(|only| only == value)
            && schema.get("enum").is_none_or(|_| list("enum").any(|choice| choice == value))
            && schema.get("pattern").is_none_or(matches)
            && schema.get("anyOf").is_none_or(|_| list("anyOf").any(holds))
            && schema.get("oneOf").is_none_or(|_| list("oneOf").filter(|choice| holds(choice)).count() == 1)
            && (!value.is_object() || list("required").all(|key| value.get(key.as_str().unwrap()).is_some()));
        if !fits {
            return Err(format!("{value} does not fit"));
        }
        let branch = schema.get("if").and_then(|test| schema.get(if holds(test) { "then" } else { "else" }));
        list("allOf").chain(branch).try_for_each(|part| self.check(part, value))?;
        value.as_array().into_iter().flatten().try_for_each(|item| self.check(&schema["items"], item))?;
        value.as_object().into_iter().flatten().try_for_each(|(key, child)| {
            match schema["properties"].get(key).or(schema.get("additionalProperties")) {
                Some(schema) => self.check(schema, child).map_err(|fault| format!("{key}: {fault}")),
                None if self.is_closed && schema.get("properties").is_some() => Err(format!("{key} is not described")),
                None => Ok(()),
            }
        })
    }
}
