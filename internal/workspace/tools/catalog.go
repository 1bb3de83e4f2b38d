package tools

import (
	"context"
	"encoding/json"

	"github.com/retake/retake/internal/wire"
)

const (
	toolRead   = "readFile"
	toolWrite  = "writeFile"
	toolList   = "listFiles"
	toolSearch = "search"
	toolSkill  = "skill"
	toolBash   = "bash"
)

// whereToWrite ends every refusal to write.
const whereToWrite = "you may write below artifacts/, tasks/ and memory/candidates/, and append to logs/agent-log.md"

type tool struct {
	name, description string
	parameters        []parameter
	run               func(*Box, context.Context, arguments) (string, error)
}

type parameter struct {
	name, description string
	kind              kind
}

// kind says what a parameter takes.
type kind int

const (
	requiredText kind = iota
	optionalText
	optionalNumber // counts from 1
)

func catalog(bash bool) []tool {
	tools := []tool{
		{toolRead, "Read a text file of the workspace, with the line numbers that citations use. Long output is cut, with a note on how to get the rest.",
			[]parameter{
				{"path", "The file, relative to the workspace.", requiredText},
				{"from", "The first line. Default: 1.", optionalNumber},
				{"to", "The last line. Default: the end.", optionalNumber},
				{"column", "The character of the first line to start at, for the rest of a line that was cut.", optionalNumber},
			}, (*Box).readFile},
		{toolWrite, "Create or replace a text file below artifacts/, tasks/ or memory/candidates/, or append to logs/agent-log.md. All else is read-only. Folders are made as needed, and the file's citations are checked.",
			[]parameter{
				{"path", "The file, relative to the workspace.", requiredText},
				{"content", "The whole file; for logs/agent-log.md, only the new entry.", requiredText},
			}, (*Box).writeFile},
		{toolList, "List the files in a folder of the workspace and all below it, with their numbers of lines.",
			[]parameter{
				{"path", "The folder. Default: the whole workspace.", optionalText},
				{"from", "The number of the first file, for the rest of a list that was cut.", optionalNumber},
			}, (*Box).listFiles},
		{toolSearch, "Find the lines of the workspace that best match some words, best first, as PATH:LINE: TEXT. You may cite them. Case, word endings and the format of numbers are ignored; synonyms are not found.",
			[]parameter{
				{"query", `Plain words, not a regular expression. A line may have any of them. Put a "phrase in quotes" to require it.`, requiredText},
				{"path", "A folder or file to search in. Default: the whole workspace.", optionalText},
			}, (*Box).search},
		{toolSkill, "Load a skill's instructions, or one of its other files. Do so before work that its description covers.",
			[]parameter{
				{"name", "The skill's name.", requiredText},
				{"file", "A file that the instructions list. Default: the instructions.", optionalText},
				{"from", "The first line, for the rest of a text that was cut.", optionalNumber},
			}, (*Box).skill},
	}
	if bash {
		tools = append(tools, tool{toolBash, "Run a bash command in the workspace's folder, for sums, dates and what the other tools cannot do. Each call is a new shell, with limits on time and output; expect no network. The rules for writing are writeFile's. A line may be cited only if it was printed whole.",
			[]parameter{{"command", "The command.", requiredText}}, (*Box).bash})
	}
	return tools
}

// Definitions describes the tools to a model, with or without bash.
func Definitions(bash bool) []wire.Tool {
	var definitions []wire.Tool
	for _, t := range catalog(bash) {
		definitions = append(definitions, wire.Tool{Name: t.name, Description: t.description, InputSchema: t.schema()})
	}
	return definitions
}

func (t tool) schema() json.RawMessage {
	properties, required := map[string]any{}, []string{}
	for _, p := range t.parameters {
		property := map[string]string{"type": "string", "description": p.description}
		switch p.kind {
		case requiredText:
			required = append(required, p.name)
		case optionalNumber:
			property["type"] = "integer"
		}
		properties[p.name] = property
	}
	schema, _ := json.Marshal(map[string]any{ // of nothing that can fail
		"type": "object", "properties": properties, "required": required, "additionalProperties": false,
	})
	return schema
}
