//! Reading a code cell: which tools its JavaScript calls, and with what.
//!
//! Nothing is run. Literals are followed through `const`, `for…of` and `.map`, which covers how
//! models write cells; whatever else is computed stays unknown.

use std::collections::{HashMap, HashSet};

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{
    AssignmentExpression, BindingPattern, CallExpression, Expression, ForOfStatement,
    ForStatementLeft, FormalParameter, ObjectPropertyKind, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType};
use serde_json::Value;

use super::call::{Invocation, Plan};

/// Longer cells are not parsed. They are nearly always one large patch.
const LONGEST: usize = 128 << 10;
/// The parser recurses, at worst once for each byte.
const STACK_PER_BYTE: usize = if cfg!(debug_assertions) {
    16 << 10
} else {
    2 << 10
};
/// How many syntax nodes and bytes of text one cell may cost, however its loops multiply.
const FUEL: usize = 1 << 20;
const MOST_INVOCATIONS: usize = 256;

pub fn read(source: &str) -> Plan {
    if source.len() > LONGEST {
        let is_patch =
            source.contains("tools.apply_patch(") && source.matches("await tools.").count() == 1;
        let patch = is_patch.then(|| Invocation::new("apply_patch", &Value::Null));
        return Plan {
            invocations: patch.into_iter().collect(),
            ..Plan::default()
        };
    }
    let stack = (source.len() + 32) * STACK_PER_BYTE;
    stacker::maybe_grow(stack, stack, || {
        let allocator = Allocator::default();
        let options = ParseOptions {
            allow_return_outside_function: true,
            preserve_parens: false,
            ..Default::default()
        };
        let parsed = Parser::new(&allocator, source, SourceType::mjs())
            .with_options(options)
            .parse();
        let mut reader = Reader {
            source,
            names: HashMap::new(),
            gaps: HashSet::new(),
            branches: 0,
            plan: Plan::default(),
            fuel: FUEL,
        };
        reader.visit_program(&parsed.program);
        reader.plan
    })
}

struct Reader<'a> {
    source: &'a str,
    /// The known values of variables, with null for what is unknown.
    names: HashMap<String, Value>,
    /// What stands in strings for the parts that are unknown.
    gaps: HashSet<String>,
    /// How many conditions the code now visited is under.
    branches: usize,
    plan: Plan,
    fuel: usize,
}

impl Reader<'_> {
    fn spend(&mut self, cost: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(cost);
        self.fuel > 0
    }

    fn value(&mut self, expression: &Expression<'_>) -> Value {
        self.value_within(expression, 8)
    }

    fn value_within(&mut self, expression: &Expression<'_>, depth: usize) -> Value {
        let Some(depth) = depth.checked_sub(1) else {
            return Value::Null;
        };
        let value = match expression {
            Expression::StringLiteral(literal) => literal.value.as_str().into(),
            Expression::BooleanLiteral(literal) => literal.value.into(),
            Expression::NumericLiteral(literal) => {
                literal.value.to_string().parse().unwrap_or_default()
            }
            Expression::Identifier(name) => self
                .names
                .get(name.name.as_str())
                .cloned()
                .unwrap_or_default(),
            Expression::StaticMemberExpression(member) => {
                self.value_within(&member.object, depth)[member.property.name.as_str()].clone()
            }
            Expression::BinaryExpression(sum) if sum.operator.as_str() == "+" => {
                (self.text(&sum.left, depth) + &self.text(&sum.right, depth)).into()
            }
            Expression::TemplateLiteral(template) => {
                let mut text = String::new();
                for (index, part) in template.quasis.iter().enumerate() {
                    text += part
                        .value
                        .cooked
                        .as_ref()
                        .map_or("", |cooked| cooked.as_str());
                    text.extend(
                        template
                            .expressions
                            .get(index)
                            .map(|inner| self.text(inner, depth)),
                    );
                }
                text.into()
            }
            Expression::TaggedTemplateExpression(tagged) if tagged.quasi.expressions.is_empty() => {
                tagged
                    .quasi
                    .quasis
                    .iter()
                    .map(|part| part.value.raw.as_str())
                    .collect::<String>()
                    .into()
            }
            Expression::ArrayExpression(array) => array
                .elements
                .iter()
                .map(|item| {
                    item.as_expression()
                        .map_or(Value::Null, |item| self.value_within(item, depth))
                })
                .collect(),
            Expression::ObjectExpression(object) => {
                let mut members = serde_json::Map::new();
                for property in &object.properties {
                    match property {
                        ObjectPropertyKind::ObjectProperty(property) => {
                            let name = property.key.static_name().unwrap_or_default();
                            members.insert(
                                name.into_owned(),
                                self.value_within(&property.value, depth),
                            );
                        }
                        ObjectPropertyKind::SpreadProperty(spread) => {
                            if let Value::Object(more) = self.value_within(&spread.argument, depth)
                            {
                                members.extend(more);
                            }
                        }
                    }
                }
                members.into()
            }
            _ => Value::Null,
        };
        if self.spend(weight(&value)) {
            value
        } else {
            self.forget()
        }
    }

    /// Out of fuel: nothing is known any more, so nothing is copied any more.
    fn forget(&mut self) -> Value {
        self.names.clear();
        Value::Null
    }

    /// An expression as part of a string; as `${source}` if its value is unknown.
    fn text(&mut self, expression: &Expression<'_>, depth: usize) -> String {
        match self.value_within(expression, depth) {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => {
                let gap = format!("${{{}}}", expression.span().source_text(self.source));
                self.gaps.insert(gap.clone());
                gap
            }
        }
    }

    fn bind(&mut self, pattern: &BindingPattern<'_>, value: &Value) {
        match pattern {
            BindingPattern::BindingIdentifier(name) => {
                self.names.insert(name.name.to_string(), value.clone());
            }
            BindingPattern::ArrayPattern(array) => {
                for (index, element) in array.elements.iter().enumerate() {
                    element
                        .iter()
                        .for_each(|element| self.bind(element, &value[index]));
                }
            }
            BindingPattern::ObjectPattern(object) => {
                for property in &object.properties {
                    self.bind(
                        &property.value,
                        &value[&*property.key.static_name().unwrap_or_default()],
                    );
                }
            }
            BindingPattern::AssignmentPattern(default) => self.bind(&default.left, value),
        }
    }

    /// Visits a loop's body once for each item of a known list, and else once with an unknown item.
    fn for_each(
        &mut self,
        list: &Expression<'_>,
        item: Option<&BindingPattern<'_>>,
        cost: u32,
        body: impl Fn(&mut Self),
    ) {
        let values = match self.value(list) {
            Value::Array(values)
                if !values.is_empty() && self.spend(values.len() * cost as usize) =>
            {
                values
            }
            _ => vec![Value::Null],
        };
        for value in &values {
            item.iter().for_each(|item| self.bind(item, value));
            body(self);
        }
    }
}

/// What a value costs to copy. Nesting counts double at each level, which bounds its depth too.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 4,
        Value::Array(items) => 2 * items.iter().map(weight).sum::<usize>(),
        Value::Object(members) => 2 * members.values().map(weight).sum::<usize>(),
        _ => 0,
    }
}

fn is_branching(node: AstKind<'_>) -> bool {
    matches!(
        node,
        AstKind::IfStatement(_)
            | AstKind::ConditionalExpression(_)
            | AstKind::CatchClause(_)
            | AstKind::SwitchCase(_)
    )
}

impl<'a> Visit<'a> for Reader<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        self.branches += usize::from(is_branching(node));
    }

    fn leave_node(&mut self, node: AstKind<'a>) {
        self.branches -= usize::from(is_branching(node));
    }

    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        walk::walk_variable_declarator(self, declarator);
        let value = declarator
            .init
            .as_ref()
            .map_or(Value::Null, |init| self.value(init));
        self.bind(&declarator.id, &value);
    }

    fn visit_assignment_expression(&mut self, assignment: &AssignmentExpression<'a>) {
        walk::walk_assignment_expression(self, assignment);
        assignment
            .left
            .get_identifier_name()
            .map(|name| self.names.remove(name));
    }

    /// A parameter hides any variable of its name, and its value is unknown.
    fn visit_formal_parameter(&mut self, parameter: &FormalParameter<'a>) {
        self.bind(&parameter.pattern, &Value::Null);
    }

    fn visit_for_of_statement(&mut self, statement: &ForOfStatement<'a>) {
        self.visit_expression(&statement.right);
        let item = match &statement.left {
            ForStatementLeft::VariableDeclaration(declaration) => {
                declaration.declarations.first().map(|one| &one.id)
            }
            _ => None,
        };
        self.for_each(&statement.right, item, statement.span.size(), |reader| {
            reader.visit_statement(&statement.body)
        });
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if let Some(delay) = call
            .arguments
            .get(1)
            .and_then(|delay| delay.as_expression())
            .filter(|_| call.callee.is_specific_id("setTimeout"))
        {
            let span = self
                .value(delay)
                .as_f64()
                .and_then(|millis| crate::util::time::seconds(millis / 1000.0));
            self.plan.timer = self.plan.timer.max(span);
        }
        let Some(member) = call.callee.as_member_expression() else {
            return walk::walk_call_expression(self, call);
        };
        let (object, method) = (member.object(), member.static_property_name());
        let argument = call
            .arguments
            .first()
            .and_then(|argument| argument.as_expression());
        if let (
            Some("map" | "flatMap" | "forEach"),
            Some(Expression::ArrowFunctionExpression(function)),
        ) = (method, argument)
        {
            self.visit_expression(object);
            let item = function
                .params
                .items
                .first()
                .map(|parameter| &parameter.pattern);
            return self.for_each(object, item, call.span.size(), |reader| {
                reader.visit_arrow_function_body(&function.body)
            });
        }
        walk::walk_call_expression(self, call);
        if object.is_specific_id("Promise") {
            self.plan.concurrent = true;
        } else if object.is_specific_id("tools") && self.plan.invocations.len() < MOST_INVOCATIONS {
            let arguments = argument.map_or(Value::Null, |argument| self.value(argument));
            let invocation = Invocation::new(method.unwrap_or("exec"), &arguments);
            let is_partial = invocation
                .command()
                .is_some_and(|text| self.gaps.iter().any(|gap| text.contains(gap)));
            self.plan.invocations.push(Invocation {
                is_partial,
                is_conditional: self.branches > 0,
                ..invocation
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(source: &str) -> Vec<String> {
        read(source)
            .invocations
            .iter()
            .map(|one| one.command().unwrap_or("?").to_owned())
            .collect()
    }

    #[test]
    fn comments_strings_and_patterns_are_not_calls() {
        let source = r#"// tools.exec_command({cmd: "a"})
            const s = 'tools.exec_command({cmd: "b"})', r = /tools.exec_command\("/;
            await tools.exec_command({"cmd": "echo \"c\""});"#;
        assert_eq!(commands(source), [r#"echo "c""#]);
    }

    #[test]
    fn literals_are_followed_through_names_loops_and_templates() {
        let source = "const dir = 'src', jobs = [['a', 'make'], ['b', 'ls']];
            await Promise.all(jobs.map(async ([name, cmd]) => tools.exec_command({cmd: `${cmd} ${dir}`})));
            for (const job of [{cmd: 'x'}, {cmd: 'y'}]) await tools.exec_command({...job});
            await tools.exec_command({cmd: 'cat ' + pick()});
            let later = 'old'; later = pick(); await tools.exec_command({cmd: later});";
        assert_eq!(
            commands(source),
            ["make src", "ls src", "x", "y", "cat ${pick()}", "?"]
        );
        assert!(read(source).concurrent);
        assert_eq!(
            commands(
                "const cmd = 'ls', run = cmd => tools.exec_command({cmd}); await run('make');"
            ),
            ["?"]
        );
    }

    #[test]
    fn nesting_and_doubling_are_bounded() {
        for unit in ["(", "[", "!", "`${", "a=>", "1+", "{"] {
            assert!(read(&unit.repeat(20_000)).invocations.is_empty());
        }
        let doubling = "var a = 'xxxxxxxx';".to_owned() + &"var a = [a + a, a, a];".repeat(2000);
        assert_eq!(
            commands(&(doubling + "tools.exec_command({cmd: 'ls'})")).len(),
            1
        );
    }
}
