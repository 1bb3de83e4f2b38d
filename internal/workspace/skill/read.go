package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/frontmatter"
)

const mainFile = "SKILL.md"

// The limits of one skill. A file beyond them is left out, with a warning.
const (
	MaxFile  = 256 << 10 // bytes of a file
	MaxText  = 4 << 20   // bytes of all its files
	MaxFiles = 500
)

// The format's limits, in characters. What is longer loads with a warning.
const (
	maxName        = 64
	maxDescription = 1024
)

// read returns the skill that files holds, whose instructions are in main.
func read(files fs.FS, folder, main string, warn func(string)) (Skill, error) {
	text, err := readText(files, main)
	if err != nil {
		return Skill{}, err
	}
	yaml, body, ok := frontmatter.Split(text)
	if !ok {
		return Skill{}, fmt.Errorf("%s does not start with a name and a description between two lines of ---", main)
	}
	var head struct {
		Name        string `yaml:"name"`
		Description string `yaml:"description"`
	}
	if err := frontmatter.Decode(yaml, &head); err != nil {
		return Skill{}, fmt.Errorf("%s: %w", main, err)
	}
	skill := Skill{Info: Info{oneLine(head.Name), oneLine(head.Description)}, Body: strings.TrimSpace(body)}
	switch length := utf8.RuneCountInString(skill.Description); {
	case length == 0:
		return Skill{}, fmt.Errorf("%s has no description, by which an agent would choose it", main)
	case length > maxDescription:
		warn(fmt.Sprintf("its description has %d characters, and the format allows %d", length, maxDescription))
	}
	switch {
	case skill.Name == "":
		skill.Name = oneLine(folder)
		warn(fmt.Sprintf("it has no name, and goes by its folder's, %q", skill.Name))
	case !wellNamed(skill.Name):
		warn(fmt.Sprintf("its name %q should be at most %d lower-case letters and digits, with single hyphens between", skill.Name, maxName))
	case skill.Name != folder:
		warn(fmt.Sprintf("its name %q is not its folder's", skill.Name))
	}
	if main != mainFile {
		warn(fmt.Sprintf("%s should be spelled %s", main, mainFile))
	}
	skill.readFiles(files, main, warn)
	return skill, nil
}

// readFiles takes in all but main. Pictures and the like are usual, and get no warning.
func (s *Skill) readFiles(files fs.FS, main string, warn func(string)) {
	s.Files, s.Unreadable = map[string]string{}, map[string]string{}
	size := len(s.Body)
	_ = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error { // which returns no error
		var text string
		switch {
		case err != nil:
		case path != "." && ignored(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || path == main || ignored(entry.Name()):
			return nil
		default:
			text, err = readText(files, path)
		}
		if size += len(text); size > MaxText || len(s.Files)+len(s.Unreadable) == MaxFiles {
			warn(fmt.Sprintf("%s and the files after it are left out: a skill may have %d files and %d MiB of text", path, MaxFiles, MaxText>>20))
			return fs.SkipAll
		}
		if err == nil {
			s.Files[path] = text
			return nil
		}
		if s.Unreadable[path] = err.Error(); !errors.Is(err, errBinary) {
			warn("left out a file: " + err.Error())
		}
		return nil
	})
}

var errBinary = errors.New("is a binary file, and not text")

// readText returns a file of a skill. Its errors name the file, by its path in the skill.
func readText(files fs.FS, path string) (string, error) {
	info, err := fs.Stat(files, path)
	if err != nil {
		if _, notLink := fs.ReadLink(files, path); notLink == nil {
			return "", fmt.Errorf("%s is a link to no file in the skill's folder", path)
		}
		return "", err
	}
	switch {
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not an ordinary file", path)
	case info.Size() > MaxFile:
		return "", fmt.Errorf("%s is over the limit of %d KiB for a skill's file", path, MaxFile>>10)
	}
	data, err := fs.ReadFile(files, path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("read %s: %w", path, cause.Err)
	} else if err != nil {
		return "", err
	}
	text, ok := workspace.Text(data)
	if !ok {
		return "", fmt.Errorf("%s %w", path, errBinary)
	}
	return text, nil
}

func oneLine(s string) string {
	return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func wellNamed(name string) bool {
	odd := func(r rune) bool { return unicode.IsUpper(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return utf8.RuneCountInString(name) <= maxName &&
		!slices.ContainsFunc(strings.Split(name, "-"), func(word string) bool { return word == "" || strings.ContainsFunc(word, odd) })
}
