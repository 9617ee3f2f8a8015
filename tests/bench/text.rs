//! Invented text that looks like what sessions hold: source code, logs, listings and prose.
//!
//! What matters to a reader of JSON is how often quotes, backslashes, control characters and
//! characters beyond ASCII come, and how irregularly.

use std::sync::LazyLock;

use crate::dice::Dice;

/// How many bytes are made of each kind. Every text is a slice of those.
const STOCK: usize = 4 << 20;

/// A kind of text.
#[derive(Clone, Copy)]
pub enum Text {
    Code,
    /// Code with CRLF, and with comments in Chinese.
    WindowsCode,
    /// The output of compilers and test runners, some of it in colour.
    Log,
    /// The output of searches.
    Listing,
    Prose,
    ChineseProse,
    /// Encrypted reasoning, or an image.
    Base64,
}

const WORDS: &str = "account batch buffer cache client config context count cursor data entry error \
    event field file group handler header id index item job key label layout limit line map message \
    model name node offset options order page parser path queue record request result row schema \
    server session size state status step store stream table task template token user value view";

// In these lines `@` stands for a word and `%` for a number.
const CODE: &[&str] = &[
    "",
    "",
    "}",
    "    }",
    "        });",
    "import { @, @ } from \"../@/@\";",
    "export async function @_@(@: string, @ = %) {",
    "    const @ = await this.@.@(@, { @: true });",
    "    if (!@ || @.@ === \"@\") {",
    "        throw new Error(`no @ for ${@.@}`);",
    "      <div className=\"@-@ @\" onClick={() => @(@)}>",
    "def @_@(self, @, @=None):",
    "    \"\"\"Return the @ of each @ in the @.\"\"\"",
    "        self.@_@ = @.get(\"@\", %)",
    "        for @ in sorted(self.@_@):",
    "            return [@ for @ in @ if @.@]",
    "    @ = re.compile(r'^\\s*(\\w+)\\.@$')",
    "    pub fn @(&mut self, @: &[u8]) -> Result<usize> {",
    "\t\t@.@ = append(@.@, @[%:])",
    "    // The @ is kept until its @ has a @.",
    "  \"@_@\": \"@\",",
];
const LOG: &[&str] = &[
    "",
    "2026-06-01T08:14:07.%Z INFO @::@: opened @ % in %ms",
    "tests/test_@.py::test_@_@ PASSED                              [ % ]",
    "\u{1b}[32m✓\u{1b}[39m src/@/@.test.ts \u{1b}[2m(% tests)\u{1b}[22m %ms",
    "   Compiling @-@ v0.%.1 (/home/dev/app/crates/@)",
    "  File \"/home/dev/app/@/@.py\", line %, in @_@",
    "    at @.@ (C:\\Users\\dev\\app\\src\\@\\@.js:%:17)",
    "warning: unused variable `@_@`",
    "  │ the @ of this @ is never read",
    "{\"level\":\"debug\",\"@\":%,\"msg\":\"@ @ done\"}",
    "test @::@_has_a_@ ... ok",
];
const LISTING: &[&str] = &[
    "src/@/@_@.ts:%:    const @ = @.@(\"@\");",
    "src\\@\\@_@.py:%:        return self.@_@(@)",
    "docs/@.md:%:The @ holds one @ for each @.",
    "src/@/@/@_@.rs",
    "-rw-r--r--  1 dev dev  % Jun  1 08:14 @_@.json",
    " M src/@/@.tsx",
];
const PROSE: &[&str] = &[
    "",
    "## The @ and its @",
    "I’ll check how the @ reaches the @ first, and then change the @ so that it keeps its @.",
    "- Prefer `@_@` to a new @ when the @ has one already, and say so in the @.",
    "When a @ has more than % of them, the @ is written to the @ before any @ is read.",
    "Do not change the @ unless the user asks for it. A \"@\" is only ever a @ of the @.",
    "The @ in `src/@/@.ts` now takes its @ from the @, and the tests of the @ pass.",
];
const CHINESE_PROSE: &[&str] = &[
    "",
    "我先检查 `@_@` 的调用位置，再修改相关的配置。",
    "- 已更新 `src/@/@.ts`，共 % 行，测试全部通过。",
    "这个问题是因为 @ 在初始化之前就被读取了。",
];

static STOCKS: LazyLock<[String; 7]> = LazyLock::new(|| {
    let commented = [CODE, &["    // 读取 @ 并返回结果"]].concat();
    [
        lines(CODE, "\n"),
        lines(&commented, "\r\n"),
        lines(LOG, "\n"),
        lines(LISTING, "\n"),
        lines(PROSE, "\n"),
        lines(CHINESE_PROSE, "\n"),
        base64(),
    ]
});

impl Text {
    /// About `length` bytes of this kind.
    pub fn take(self, length: usize, dice: &mut Dice) -> &'static str {
        let stock = &STOCKS[self as usize];
        let start = stock.floor_char_boundary(dice.below(stock.len() - length));
        &stock[start..stock.floor_char_boundary(start + length)]
    }
}

/// The template with a word for each `@` and a number for each `%`.
pub fn fill(template: &str, dice: &mut Dice) -> String {
    static LIST: LazyLock<Vec<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    let mut text = String::new();
    for character in template.chars() {
        match character {
            '@' => text += dice.pick(&LIST),
            '%' => text += &dice.below(900).to_string(),
            _ => text.push(character),
        }
    }
    text
}

fn lines(templates: &[&str], ending: &str) -> String {
    let mut dice = Dice::new(1);
    let mut text = String::new();
    while text.len() < STOCK {
        text += &fill(dice.pick(templates), &mut dice);
        text += ending;
    }
    text
}

fn base64() -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let mut dice = Dice::new(1);
    (0..STOCK).map(|_| char::from(dice.pick(DIGITS))).collect()
}
