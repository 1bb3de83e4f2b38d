package markup

import "strings"

// syntaxOf returns the syntax that a fence's label or a file's extension names, or nil.
func syntaxOf(language string) *syntax {
	comment := func(open string) pair { return pair{class: classComment, open: open, close: "\n"} }
	short := func(quote string) pair { return pair{class: classString, open: quote, close: quote, escapes: true} }
	long := func(quote string) pair {
		return pair{class: classString, open: quote, close: quote, escapes: true, long: true}
	}
	verbatim := func(quote string) pair { return pair{class: classString, open: quote, close: quote, long: true} }
	block := pair{class: classComment, open: "/*", close: "*/", long: true}
	of := func(keywords string, pairs ...pair) *syntax {
		return &syntax{pairs: pairs, keywords: strings.Fields(keywords)}
	}

	var s *syntax
	switch strings.ToLower(language) {
	case "go", "golang":
		s = of(goKeywords, comment("//"), block, short(`"`), short("'"), verbatim("`"))
	case "py", "pyi", "python", "python3":
		s = of(pythonKeywords, comment("#"), long(`"""`), long("'''"), short(`"`), short("'"))
	case "js", "jsx", "mjs", "cjs", "javascript", "ts", "tsx", "mts", "typescript":
		s = of(scriptKeywords, comment("//"), block, short(`"`), short("'"), long("`"))
	case "c", "h", "cc", "cpp", "hpp", "c++", "cs", "csharp", "java", "kt", "kotlin", "swift", "scala", "dart", "php", "proto":
		s = of(cKeywords, comment("//"), block, long(`"""`), short(`"`), short("'"))
	case "rs", "rust": // a single quote may start a lifetime
		s = of(rustKeywords, comment("//"), block, pair{class: classString, open: `'"`, close: "'"}, long(`"`))
	case "rb", "ruby":
		s = of(rubyKeywords, comment("#"), short(`"`), short("'"))
	case "sh", "bash", "zsh", "shell", "console", "dockerfile", "makefile":
		s = of(shellKeywords, comment("#"), short(`"`), pair{class: classString, open: "'", close: "'"})
		s.bare = true
	case "sql":
		s = of(sqlKeywords, comment("--"), block, verbatim("'"))
		s.anyCase = true
	case "yaml", "yml":
		s = of("true false null", comment("#"), short(`"`), short("'"))
		s.bare, s.assign = true, ':'
	case "toml", "ini", "cfg":
		s = of("true false", comment("#"), long(`"""`), short(`"`), short("'"))
		s.bare, s.assign = true, '='
	case "json", "jsonl", "jsonc", "ndjson":
		s = of("true false null", comment("//"), block, short(`"`))
		s.assign = ':'
	case "css":
		s = of("", block, short(`"`), short("'"))
	}
	return s
}

const (
	goKeywords = `break case chan const continue default defer else fallthrough false for func go goto if
		import interface iota map nil package range return select struct switch true type var`
	pythonKeywords = `False None True and as assert async await break class continue def del elif else except
		finally for from global if import in is lambda nonlocal not or pass raise return try while with yield`
	scriptKeywords = `as async await break case catch class const continue default delete do else enum export
		extends false finally for from function if implements import in instanceof interface let new null of
		readonly return static super switch this throw true try type typeof undefined var void while yield`
	cKeywords = `abstract auto bool boolean break case catch char class const continue default do double else enum
		extends extern false final finally float for fun func function if implements import int interface let long
		namespace new null nullptr override package private protected public return short sizeof static struct
		switch template this throw throws true try typedef union unsigned using val var virtual void while`
	rustKeywords = `Self as async await break const continue crate dyn else enum extern false fn for if impl in let
		loop match mod move mut pub ref return self static struct super trait true type unsafe use where while`
	rubyKeywords = `and begin break case class def do else elsif end ensure false for if in module next nil not or
		rescue return self then true unless until when while yield`
	shellKeywords = `case do done elif else esac exit export fi for function if in local return then until while`
	sqlKeywords   = `all alter and as asc begin between by case commit create default delete desc distinct drop else
		end exists foreign from group having in index inner insert into is join key left like limit not null on or
		order outer primary references right select set table then union unique update values view when where with`
)
