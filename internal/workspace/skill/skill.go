// Package skill reads instructions in the Agent Skills format: a folder with a
// SKILL.md, whose front matter has a name and a description. An agent is told of
// those two, and asks for the rest when it needs it.
package skill

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Set is the skills of a run. It holds all their text and no path of the
// machine, so its JSON gives the same answers at any time and place.
type Set struct {
	Skills []Skill `json:"skills"` // by name
}

// Info is what an agent knows of a skill before it loads it. Each field is one line.
type Info struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Skill is one skill's text.
type Skill struct {
	Info
	Body string `json:"body"`
	// Files holds its other text files, by their path in its folder.
	Files map[string]string `json:"files,omitempty"`
	// Unreadable says, for each file that is not among them, why.
	Unreadable map[string]string `json:"unreadable,omitempty"`
}

// List returns the names and descriptions, by name.
func (s *Set) List() []Info {
	infos := make([]Info, len(s.Skills))
	for i, skill := range s.Skills {
		infos[i] = skill.Info
	}
	return infos
}

// Read returns a file of a skill. If file is "", that is its instructions,
// followed by a list of its other files.
func (s *Set) Read(name, file string) (string, error) {
	i := slices.IndexFunc(s.Skills, func(skill Skill) bool { return skill.Name == name })
	if i < 0 {
		names := make([]string, len(s.Skills))
		for i, skill := range s.Skills {
			names[i] = skill.Name
		}
		return "", fmt.Errorf("there is no skill %q; the skills are %s", name, strings.Join(names, ", "))
	}
	skill := s.Skills[i]
	files := strings.Join(slices.Sorted(maps.Keys(skill.Files)), ", ")
	file = path.Clean(strings.ReplaceAll(file, `\`, "/"))
	if text, ok := skill.Files[file]; ok {
		return text, nil
	}
	switch why, unreadable := skill.Unreadable[file]; {
	case unreadable:
		return "", fmt.Errorf("the skill %s: %s", name, why)
	case file != "." && file != mainFile && files == "":
		return "", fmt.Errorf("the skill %s has no file %q, only its instructions", name, file)
	case file != "." && file != mainFile:
		return "", fmt.Errorf("the skill %s has no file %q; it has %s", name, file, files)
	case files == "":
		return skill.Body, nil
	}
	return fmt.Sprintf("%s\n\n[This skill's other files are not in the workspace. Read one by calling skill with its path as file: %s]", skill.Body, files), nil
}

// put adds a skill, in the place of any of the same name.
func (s *Set) put(skill Skill) {
	i, found := slices.BinarySearchFunc(s.Skills, skill.Name, func(other Skill, name string) int { return strings.Compare(other.Name, name) })
	if found {
		s.Skills[i] = skill
	} else {
		s.Skills = slices.Insert(s.Skills, i, skill)
	}
}
