//go:build unix

package snapshot

import (
	"encoding/binary"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/testenv"
)

func ignores(text, path string) bool {
	path, isDir := strings.CutSuffix(path, "/")
	return rules{{patterns: parseIgnore([]byte(text))}}.ignore(strings.Split(path, "/"), isDir)
}

// ignoreCases gives, for an ignore file, paths that it excludes and paths that it does not.
func ignoreCases() map[string][2][]string {
	return map[string][2][]string{
		"*.o":                            {{"a.o", ".o", "d/a.o"}, {"a.oo", "a.O"}},
		"/a":                             {{"a"}, {"d/a"}},
		"d/a":                            {{"d/a"}, {"e/d/a"}},
		"a/":                             {{"a/", "d/a/"}, {"a"}},
		"**/a":                           {{"a", "d/e/a"}, {"ba"}},
		"d/**":                           {{"d/a", "d/e/a"}, {"d/"}},
		"d/**/a":                         {{"d/a", "d/e/f/a"}, {"d/ba"}},
		`**\/a`:                          {{"d/a", "d/e/a"}, {"a"}},
		"/*a**b":                         {{"axb"}, {"a/b"}},
		"*.o\n!keep.o":                   {{"a.o"}, {"keep.o"}},
		"#a\n\\#b\n\\!c":                 {{"#b", "!c"}, {"#a"}},
		"a  \nb\\  \nc\\\\ \n d\ne\t":    {{"a", "b ", `c\`, " d", "e\t"}, {"a ", "b", "d", "e"}},
		"a\\\n[b\n[[:bad:]c]":            {nil, {"a", `a\`, "[b", "b", "c"}},
		"[a-c]1\n[!a]2\n[]-]3\n[z-x]4":   {{"b1", "b2", "]3", "-3", "z4"}, {"d1", "a2", "y4"}},
		"[[:digit:][:upper:]]\n[[:a]x":   {{"1", "Q", ":x", "[x"}, {"q"}},
		"[a-c-e]\n[\\]]1\n[+-\\-]2":      {{"-", "e", "]1", ",2"}, {"d"}},
		"d[/x]a":                         {{"dxa"}, {"d/a", "e/dxa"}},
		"?":                              {{"a"}, {"é"}},
		"\ufeffa\r\nb \r\nc\r":           {{"a", "b", "c"}, {"a\r"}},
		strings.Repeat("*a", 50) + "*b*": {nil, {strings.Repeat("a", 200)}},
	}
}

func TestIgnorePatterns(t *testing.T) {
	for text, paths := range ignoreCases() {
		for i, want := range []bool{true, false} {
			for _, path := range paths[i] {
				if ignores(text, path) != want {
					t.Errorf("%q ignores %q: want %v", text, path, want)
				}
			}
		}
	}
}

func TestIgnoreFileInUTF16(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		var data []byte
		for _, unit := range utf16.Encode([]rune("\ufeffsecret\r\né*\r\n")) {
			data = order.AppendUint16(data, unit)
		}
		for path, want := range map[string]bool{"secret": true, "été": true, "s": false} {
			equal(t, order.String()+" "+path, ignores(string(data), path), want)
		}
	}
}

func TestRetakeignoreOverrulesGitignore(t *testing.T) {
	x := newFixture(t, Options{}, files{
		".gitignore": ".*ignore\nout/\n", ".retakeignore": "!out/\n!keep.log\n*.pem\n", "sub/.gitignore": "*.log\n!test.pem\n",
		"out/report": "", "sub/keep.log": "", "sub/drop.log": "", "sub/test.pem": "",
	})
	equal(t, "stored", x.storedFiles(), []string{"out/report", "sub/keep.log"})
}

func TestChangedIgnoreFileTakesHold(t *testing.T) {
	x := newFixture(t, Options{}, files{".gitignore": "a\nc/", "d/.gitignore": "z", "d/a": "", "d/b": "", "d/c": ""})
	x.settle()
	x.remove("d/c")
	x.write(files{"d/c/f": ""})
	equal(t, "after a file became a folder", x.storedFiles(), []string{".gitignore", "d/.gitignore", "d/b"})
	x.write(files{".gitignore": "b\nc/"})
	equal(t, "after an edit", x.storedFiles(), []string{".gitignore", "d/.gitignore", "d/a"})
	x.remove(".gitignore")
	equal(t, "after removal", x.storedFiles(), []string{"d/.gitignore", "d/a", "d/b", "d/c/f"})
}

func drawIgnoreFile(t *rapid.T) string {
	piece := rapid.SampledFrom([]string{
		"*", "a", "/", "b", "**", "?", "/", "**/", "/**", "d", "d/", ".", " ", `\`, `\ `, "!", "#", "-", "\r",
		"[", "]", "[ab]", "[!a]", "[^b]", "[a-d]", "[[:alpha:]]", "[[:punct:]]", "[[:space:]]", "[:", ":]",
	})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "sign") + strings.Join(rapid.SliceOfN(piece, 1, 5).Draw(t, "pieces"), "")
	}).Filter(func(line string) bool {
		// Some versions of git take "a**" for "a" and a true "**", against its manual.
		i := strings.IndexAny(line, `*?[\`)
		return i <= 0 || line[i-1] == '/' || line[:i] == "!" || !strings.HasPrefix(line[i:], "**")
	})
	return strings.Join(rapid.SliceOfN(line, 1, 6).Draw(t, "lines"), "\n")
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	program := testenv.Need(t, "git")
	content := files{}
	for _, folder := range []string{"", "d/", "d/d/", "d/d/a/", "ad/", "d/b./"} {
		for _, name := range []string{"b", "ab", "a.b", "a ", " ", "!a", "#", "[", "]", "-", `\`, "*", "ß"} {
			content[folder+name] = ""
		}
	}
	x, home := newFixture(t, Options{}, content), t.TempDir()
	git := func(t checker, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"-c", "core.ignoreCase=false"}, args...)...)
		cmd.Dir, cmd.Env = x.dir, []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git(t, "init")
	agree := func(t checker, ignoreFiles files) {
		x := *x
		x.t = t
		x.write(ignoreFiles)
		want := strings.Split(git(t, "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore"), "\x00")
		slices.Sort(want)
		equal(t, "files", x.storedFiles(), want[1:])
	}
	for text, paths := range ignoreCases() {
		if len(text) > 100 {
			continue // takes some versions of git for ever
		}
		for _, path := range slices.Concat(paths[0], paths[1]) {
			x.write(files{"case/" + path: ""})
			agree(t, files{"case/.gitignore": text})
			x.remove("case")
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		agree(t, files{".gitignore": drawIgnoreFile(t), "d/.gitignore": drawIgnoreFile(t)})
	})
}

func FuzzIgnore(f *testing.F) {
	for text, paths := range ignoreCases() {
		f.Add(text, paths[1][0])
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		got := ignores(text, path)
		if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
			return // the lines below are not UTF-16
		}
		equal(t, "after a comment", ignores(text+"\n# comment", path), got)
		equal(t, "after a last word for everything", ignores(text+"\n*", path), true)
		equal(t, "after a last word against everything", ignores(text+"\n!*", path), false)
	})
}
