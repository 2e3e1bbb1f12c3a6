//! Reading a shell command far enough to say which programs it runs, and with what.

/// Words that come before a program without being one.
const PREAMBLE: [&str; 20] = [
    "!", "{", "if", "then", "else", "elif", "do", "while", "until", "time", "exec", "env",
    "command", "nice", "timeout", "xvfb-run", "npx", "uv", "poetry", "run",
];
/// Programs whose first argument is a script.
const INTERPRETERS: [&str; 15] = [
    ".", "source", "sh", "bash", "dash", "zsh", "ksh", "bats", "python", "node", "tsx", "ts-node",
    "ruby", "perl", "php",
];

/// One program and its arguments.
pub(super) struct Command {
    /// It has at least one word.
    words: Vec<String>,
    /// Whether another command reads its output, so that this one is being tested and is no test.
    pub(super) is_observed: bool,
}

impl Command {
    /// Its name without any directory or version: `python` for `/usr/bin/python3.11`.
    pub(super) fn program(&self) -> &str {
        let name = crate::work::file_name(&self.words[0]);
        Some(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
            .filter(|name| !name.is_empty())
            .unwrap_or(name)
    }

    pub(super) fn arguments(&self) -> &[String] {
        &self.words[1..]
    }

    /// The value of the first of these options that it has.
    pub(super) fn option(&self, names: &[&str]) -> Option<&str> {
        self.arguments().iter().enumerate().find_map(|(index, word)| match word.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None if names.contains(&word.as_str()) => self.words.get(index + 2).map(String::as_str),
            None => None,
        })
    }

    /// The arguments that are neither options, nor the values of the options in `with_value`.
    pub(super) fn operands(&self, with_value: &[&str]) -> impl Iterator<Item = &str> {
        let pairs = self.words.iter().zip(self.arguments());
        pairs
            .filter(|(before, word)| {
                !word.starts_with('-') && !with_value.contains(&before.as_str())
            })
            .map(|(_, word)| word.as_str())
    }

    /// The commands that it is given as text, as by `sh -c`.
    pub(super) fn inline_script(&self) -> Option<&str> {
        let options = ["-c", "-ec", "-lc", "-xc", "-euc"];
        self.option(&options).filter(|_| self.program().ends_with("sh"))
    }

    /// The path of the script that it runs, if it runs one.
    pub(super) fn script(&self) -> Option<&str> {
        if !INTERPRETERS.contains(&self.program()) {
            return Some(self.words[0].as_str()).filter(|program| program.contains('/'));
        }
        let operand = self.operands(&["-o", "-W"]).next()?;
        // After one of these comes a module or a text, or a file that is only parsed.
        let mut options = self.arguments().iter().take_while(|word| *word != operand);
        let is_other = |word: &String| ["-m", "-c", "-n", "--check"].contains(&word.as_str());
        (!options.any(is_other)).then_some(operand)
    }
}

/// The simple commands of a script, in order.
pub(super) fn parse(script: &str) -> Vec<Command> {
    let (mut commands, mut start, mut quote) = (Vec::new(), 0, None);
    let script = format!("{}\n", script.replace("\\\n", " "));
    let mut characters = script.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => drop(characters.next()),
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '&') if script[..at].ends_with('>') => {}
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`') => {
                let rest = script[at..].strip_prefix('|').filter(|rest| !rest.starts_with('|'));
                let is_piped = rest.is_some_and(|rest| !rest.trim_start().starts_with("tee "));
                let is_observed = is_piped || script[..start].ends_with("$(");
                commands.extend(simple_command(&script[start..at], is_observed));
                start = at + 1;
            }
            _ => {}
        }
    }
    commands
}

fn simple_command(text: &str, is_observed: bool) -> Option<Command> {
    let mut all = shlex::split(text)?.into_iter().skip_while(|word| {
        PREAMBLE.contains(&word.as_str())
            || word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    });
    let mut words = Vec::new();
    // What a command writes to does not judge anything.
    while let Some(word) = all.next() {
        if word.ends_with('>') {
            all.next();
        } else if !word.trim_start_matches(['1', '2']).starts_with('>') {
            words.push(word);
        }
    }
    (!words.is_empty()).then_some(Command { words, is_observed })
}
