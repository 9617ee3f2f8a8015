//! Reading a code cell: which tools its JavaScript calls, and with what.
//!
//! Nothing is run. Literals are followed through `const`, `for…of` and `.map`, which covers how
//! models write cells; whatever else is computed stays unknown.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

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

use super::call::{invocation, millis};
use crate::model::{Cell, Invocation, Order, Reach};
use crate::util::json::Json;
use crate::util::time;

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

/// A cell yields after this long at the latest, unless its first line says otherwise.
const DEFAULT_YIELD: Duration = Duration::from_secs(30);

/// What a cell with this source does.
pub fn read(mut source: String) -> (Vec<Invocation>, Cell) {
    let (invocations, mut cell) = if source.len() > LONGEST {
        let is_patch =
            source.contains("tools.apply_patch(") && source.matches("await tools.").count() == 1;
        source = source[..source.floor_char_boundary(LONGEST)].to_owned();
        let patch = is_patch.then(|| invocation("apply_patch", Json::default()));
        (patch.into_iter().collect(), Cell::default())
    } else {
        let stack = (source.len() + 32) * STACK_PER_BYTE;
        stacker::maybe_grow(stack, stack, || parse(&source))
    };
    let options = source
        .trim_start()
        .strip_prefix("// @exec:")
        .unwrap_or_default();
    let asked = millis(Json::new(options.as_bytes()).get("yield_time_ms"));
    let of_tools = invocations.iter().filter_map(|one| one.yields_after).max();
    cell.yields_after = asked.or(of_tools.max(Some(DEFAULT_YIELD)));
    cell.source = source;
    (invocations, cell)
}

fn parse(source: &str) -> (Vec<Invocation>, Cell) {
    let allocator = Allocator::default();
    let options = ParseOptions {
        allow_return_outside_function: true,
        preserve_parens: false,
        ..Default::default()
    };
    let parsed = Parser::new(&allocator, source, SourceType::mjs())
        .with_options(options)
        .parse();
    let mut walker = Walker {
        source,
        names: HashMap::new(),
        gaps: HashSet::new(),
        branches: 0,
        loops: 0,
        invocations: Vec::new(),
        cell: Cell::default(),
        fuel: FUEL,
    };
    walker.visit_program(&parsed.program);
    (walker.invocations, walker.cell)
}

/// A walk over a cell's syntax, which notes each call of a tool.
struct Walker<'a> {
    source: &'a str,
    /// The known values of variables, with null for what is unknown.
    names: HashMap<String, Value>,
    /// What stands in strings for the parts that are unknown.
    gaps: HashSet<String>,
    /// How many conditions the code now visited is under.
    branches: usize,
    /// How many loops of unknown length, or functions, it is in.
    loops: usize,
    invocations: Vec<Invocation>,
    cell: Cell,
    fuel: usize,
}

impl Walker<'_> {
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
                    if let Some(element) = element {
                        self.bind(element, &value[index]);
                    }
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
        let known = match self.value(list) {
            Value::Array(values)
                if !values.is_empty() && self.spend(values.len() * cost as usize) =>
            {
                Some(values)
            }
            _ => None,
        };
        let is_unknown = usize::from(known.is_none());
        self.loops += is_unknown;
        for value in known.as_deref().unwrap_or(&[Value::Null]) {
            if let Some(item) = item {
                self.bind(item, value);
            }
            body(self);
        }
        self.loops -= is_unknown;
    }

    /// Notes a call of `tools.NAME(…)`.
    fn note_invocation(&mut self, tool: &str, argument: Option<&Expression<'_>>) {
        let arguments = match argument.map(|argument| self.value(argument)) {
            Some(object @ Value::Object(_)) => object.to_string(),
            _ => String::new(),
        };
        let mut invocation = invocation(tool, Json::new(arguments.as_bytes()));
        invocation.is_partial = invocation
            .command()
            .is_some_and(|text| self.gaps.iter().any(|gap| text.contains(gap)));
        if self.branches > 0 {
            invocation.reach = Reach::Maybe;
        } else if self.loops > 0 {
            invocation.reach = Reach::Repeatedly;
        }
        self.invocations.push(invocation);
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

/// Whether what is inside a node may run any number of times.
fn is_repeating(node: AstKind<'_>) -> bool {
    matches!(
        node,
        AstKind::WhileStatement(_)
            | AstKind::DoWhileStatement(_)
            | AstKind::ForStatement(_)
            | AstKind::ForInStatement(_)
            | AstKind::Function(_)
            | AstKind::ArrowFunctionExpression(_)
    )
}

/// Whether what is inside a node may be skipped.
fn is_branching(node: AstKind<'_>) -> bool {
    matches!(
        node,
        AstKind::IfStatement(_)
            | AstKind::ConditionalExpression(_)
            | AstKind::CatchClause(_)
            | AstKind::SwitchCase(_)
    )
}

impl<'a> Visit<'a> for Walker<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        self.branches += usize::from(is_branching(node));
        self.loops += usize::from(is_repeating(node));
    }

    fn leave_node(&mut self, node: AstKind<'a>) {
        self.branches -= usize::from(is_branching(node));
        self.loops -= usize::from(is_repeating(node));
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
        if let Some(name) = assignment.left.get_identifier_name() {
            self.names.remove(name);
        }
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
        self.for_each(&statement.right, item, statement.span.size(), |walker| {
            walker.visit_statement(&statement.body)
        });
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if call.callee.is_specific_id("setTimeout")
            && let Some(delay) = call
                .arguments
                .get(1)
                .and_then(|delay| delay.as_expression())
        {
            let timer = self
                .value(delay)
                .as_f64()
                .and_then(|millis| time::seconds(millis / 1000.0));
            self.cell.timer = self.cell.timer.max(timer);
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
            return self.for_each(object, item, call.span.size(), |walker| {
                walker.visit_arrow_function_body(&function.body)
            });
        }
        walk::walk_call_expression(self, call);
        if object.is_specific_id("Promise") {
            self.cell.order = Order::Concurrent;
        } else if object.is_specific_id("tools") && self.invocations.len() < MOST_INVOCATIONS {
            self.note_invocation(method.unwrap_or("exec"), argument);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(source: &str) -> Vec<String> {
        read(source.to_owned())
            .0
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
        assert_eq!(read(source.to_owned()).1.order, Order::Concurrent);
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
            assert!(read(unit.repeat(20_000)).0.is_empty());
        }
        let doubling = "var a = 'xxxxxxxx';".to_owned() + &"var a = [a + a, a, a];".repeat(2000);
        assert_eq!(
            commands(&(doubling + "tools.exec_command({cmd: 'ls'})")).len(),
            1
        );
    }
}
