package skill_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/retake/retake/internal/workspace/skill"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, tree := t.TempDir(), fstest.MapFS{}
	for path, text := range files {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func load(t *testing.T, dirs ...string) (set *skill.Set, warnings string) {
	t.Helper()
	set, err := skill.Load(dirs, func(message string) { warnings += message + "\n" })
	if err != nil {
		t.Fatal(err)
	}
	return set, warnings
}

func described(set *skill.Set, name string) string {
	for _, info := range set.List() {
		if info.Name == name {
			return info.Description
		}
	}
	return ""
}

func document(name, body string) string {
	return "---\nname: " + name + "\ndescription: Use when: asked\n---\n" + body + "\n"
}

func TestBuiltIn(t *testing.T) {
	set, warnings := load(t)
	var names []string
	for _, info := range set.List() {
		names = append(names, info.Name)
		body, err := set.Read(info.Name, "")
		if err != nil || !strings.HasPrefix(body, "# ") {
			t.Errorf("%s: %.40q, %v", info.Name, body, err)
		}
		for _, planted := range []string{"carter", "helix", "529", "risk tolerance", "moderate", "june 24"} {
			if strings.Contains(strings.ToLower(info.Description+body), planted) {
				t.Errorf("%s gives away %q of the example", info.Name, planted)
			}
		}
	}
	want := []string{"answering-with-citations", "audit-logging", "drafting-artifacts", "memory-management", "workspace-navigation"}
	if d := cmp.Diff(want, names); d != "" || warnings != "" {
		t.Error(d, warnings)
	}
}

func TestAsEditorsSaveIt(t *testing.T) {
	plain := document("tax", "One.\nTwo.")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for form, text := range map[string]string{
		"plain": plain, "BOM": "\ufeff" + plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "UTF-16": utf16, "blank line first": "\n" + plain,
		"more fields": strings.Replace(plain, "name:", "metadata:\n  version: 1\nallowed-tools: Bash(git:*) Read\nname:", 1),
	} {
		set, warnings := load(t, folder(t, map[string]string{"tax/SKILL.md": text}))
		if body, _ := set.Read("tax", ""); body != "One.\nTwo." || described(set, "tax") != "Use when: asked" || warnings != "" {
			t.Errorf("%s: body %q, description %q, warnings %q", form, body, described(set, "tax"), warnings)
		}
	}
}

func TestOddSkills(t *testing.T) {
	for _, c := range []struct{ text, loadsAs, warning string }{
		{document("Tax Help", ""), "Tax Help", "lower-case"},
		{document("a--b", ""), "a--b", "single hyphens"},
		{document(strings.Repeat("a", 65), ""), strings.Repeat("a", 65), "at most 64"},
		{document("other", ""), "other", "not its folder's"},
		{document("", ""), "tax", "has no name"},
		{"---\nname: tax\ndescription: " + strings.Repeat("é", 1025) + "\n---\n", "tax", "1025 characters"},
		{"---\nname: tax\n---\n", "", "no description"},
		{"---\nname: tax\ndescription: ' '\n---\n", "", "no description"},
		{"---\nname: tax\ndescription: [a\n---\n", "", "SKILL.md: line 3"},
		{"# Tax\n", "", "two lines of ---"},
		{"\x00", "", "binary"},
		{document("tax", strings.Repeat("a", skill.MaxFile)), "", "256 KiB"},
	} {
		dir := folder(t, map[string]string{"tax/SKILL.md": c.text})
		set, warnings := load(t, dir)
		if !strings.Contains(warnings, c.warning) || !strings.Contains(warnings, filepath.Join(dir, "tax")) {
			t.Errorf("%.50q: warned %q, want %q and the folder", c.text, warnings, c.warning)
		}
		if skipped := len(set.List()) == 5; skipped != (c.loadsAs == "") || !skipped && described(set, c.loadsAs) == "" {
			t.Errorf("%.50q: loaded %v, want %q", c.text, set.List(), c.loadsAs)
		}
	}
}

func TestLaterFoldersOverride(t *testing.T) {
	first := folder(t, map[string]string{"audit-logging/SKILL.md": document("audit-logging", "Ours."), "group/tax/SKILL.md": document("tax", "First.")})
	second := filepath.Join(folder(t, map[string]string{"tax/SKILL.md": document("tax", "Second.")}), "tax")
	set, warnings := load(t, first, second)
	for name, want := range map[string]string{"audit-logging": "Ours.", "tax": "Second."} {
		if body, err := set.Read(name, ""); body != want {
			t.Errorf("%s: %q, %v", name, body, err)
		}
	}
	if len(set.List()) != 6 || strings.Count(warnings, "\n") != 1 || !strings.Contains(warnings, "replaces") {
		t.Error(set.List(), warnings)
	}
}

func TestFoldersWithoutSkills(t *testing.T) {
	if _, warnings := load(t, t.TempDir()); !strings.Contains(warnings, "has no skill") {
		t.Errorf("an empty folder: warned %q", warnings)
	}
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := skill.Load([]string{missing}, nil); err == nil || !strings.Contains(err.Error(), missing) {
		t.Errorf("a missing folder: %v", err)
	}
}

func TestOtherFilesOutliveTheFolder(t *testing.T) {
	dir := folder(t, map[string]string{
		"outside.md": "Private.", "tax/SKILL.md": document("tax", "Body."), "tax/references/rates.md": "Rates.\r\n",
		"tax/logo.png": "\x89PNG\x00", "tax/.env": "KEY=dummy", "tax/big.txt": strings.Repeat("a", skill.MaxFile+1),
	})
	if err := os.Symlink("../outside.md", filepath.Join(dir, "tax", "link.md")); err != nil {
		t.Skip("this system makes no links:", err)
	}
	loaded, warnings := load(t, dir)
	if strings.Count(warnings, "\n") != 2 || !strings.Contains(warnings, "link.md") || !strings.Contains(warnings, "big.txt") {
		t.Errorf("warned %q", warnings)
	}
	stored, err := json.Marshal(loaded)
	if err != nil || strings.Contains(string(stored), dir) {
		t.Fatalf("the JSON names the folder, or: %v", err)
	}
	var set skill.Set
	if err := json.Unmarshal(stored, &set); err != nil {
		t.Fatal(err)
	}
	if body, _ := set.Read("tax", ""); !strings.HasPrefix(body, "Body.\n") || !strings.HasSuffix(body, ": references/rates.md]") {
		t.Errorf("the body is %q", body)
	}
	if text, err := set.Read("tax", "./references/rates.md"); text != "Rates.\n" {
		t.Errorf("a file: %q, %v", text, err)
	}
	for file, want := range map[string]string{
		"logo.png": "binary", "big.txt": "256 KiB", "link.md": "a link", ".env": "has no file", "../outside.md": "it has references/rates.md",
	} {
		if _, err := set.Read("tax", file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", file, err, want)
		}
	}
	if _, err := set.Read("taxes", ""); err == nil || !strings.Contains(err.Error(), "tax, workspace-navigation") {
		t.Errorf("an unknown skill: %v", err)
	}
}

func TestFilesBeyondTheLimitAreLeftOut(t *testing.T) {
	files := map[string]string{"tax/SKILL.md": document("tax", "")}
	for i := range skill.MaxFiles + 1 {
		files[fmt.Sprintf("tax/%03d.md", i)] = "Text."
	}
	set, warnings := load(t, folder(t, files))
	if _, err := set.Read("tax", "499.md"); err != nil || !strings.Contains(warnings, "500.md and the files after it") {
		t.Error(err, warnings)
	}
}
