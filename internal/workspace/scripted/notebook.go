package scripted

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/retake/retake/internal/wire"
	"github.com/retake/retake/internal/workspace/citation"
)

const (
	toolRead   = "readFile"
	toolWrite  = "writeFile"
	toolList   = "listFiles"
	toolSearch = "search"
	toolSkill  = "skill"
)

// A call is a tool with its arguments.
type call struct {
	tool    string
	Name    string `json:"name,omitempty"`
	Query   string `json:"query,omitempty"`
	Path    string `json:"path,omitempty"`
	Content string `json:"content,omitempty"`
}

func load(skill string) call          { return call{tool: toolSkill, Name: skill} }
func search(query string) call        { return call{tool: toolSearch, Query: query} }
func list(folder string) call         { return call{tool: toolList, Path: folder} }
func read(path string) call           { return call{tool: toolRead, Path: path} }
func write(path, content string) call { return call{tool: toolWrite, Path: path, Content: content} }

type result struct {
	text   string
	failed bool
}

// A notebook is the latest task of a conversation, and what has been done for it.
type notebook struct {
	task    string
	results map[call]result
	// complaint is the text of the turns that have asked to repair citations.
	complaint string
}

func readNotebook(messages []wire.Message) *notebook {
	n := &notebook{results: map[call]result{}}
	asked := map[string]call{}
	for _, m := range messages {
		turn := "\n"
		for _, b := range m.Content {
			switch {
			case b.Type == wire.BlockToolUse:
				c := call{tool: b.Name}
				_ = json.Unmarshal(b.Input, &c) // another model's call need not be one of ours
				asked[b.ID], n.results[c] = c, result{"it gave no result", true}
			case b.Type == wire.BlockToolResult:
				n.results[asked[b.ToolUseID]] = result{wire.ReadResult(b.Content, b.IsError).Text(), b.IsError}
			case b.Type == wire.BlockText && m.Role == wire.RoleUser:
				turn += b.Text + "\n"
			}
		}
		if _, task, found := strings.Cut(turn, "</environment_context>"); found {
			*n = notebook{task: strings.TrimSpace(task), results: map[call]result{}}
		} else if n.task == "" {
			n.task = strings.TrimSpace(turn)
		} else {
			n.complaint += turn
		}
	}
	return n
}

// do returns a reply with those of the calls that have not been made, or nil.
func (n *notebook) do(why string, calls ...call) reply {
	r := say(why)
	for i, c := range calls {
		if _, made := n.results[c]; !made && !slices.Contains(calls[:i], c) {
			input, _ := json.Marshal(c) // only strings
			r = append(r, wire.Block{Type: wire.BlockToolUse, Name: c.tool, Input: input})
		}
	}
	if len(r) == 1 {
		return nil
	}
	return r
}

// output returns the lines of a call's result, unless it failed.
func (n *notebook) output(c call) []string {
	if n.results[c].failed {
		return nil
	}
	return strings.Split(n.results[c].text, "\n")
}

// failure returns the first line of a call's error, or "".
func (n *notebook) failure(c call) string {
	if !n.results[c].failed {
		return ""
	}
	first, _, _ := strings.Cut(strings.TrimSpace(n.results[c].text), "\n")
	return cmp.Or(first, "it gave no reason")
}

func (n *notebook) wrote(path string) bool {
	for c := range n.results {
		if c.tool == toolWrite && c.Path == path {
			return true
		}
	}
	return false
}

// mended joins the lines of a text. One with a citation that was found broken is withdrawn.
func (n *notebook) mended(lines []string) string {
	var text strings.Builder
	for _, l := range lines {
		if slices.ContainsFunc(citation.Parse(l), func(c citation.Citation) bool { return strings.Contains(n.complaint, "[source: "+c.Target+"]") }) {
			l = "(A statement was withdrawn here, because its citation did not hold.)"
		}
		text.WriteString(l + "\n")
	}
	return text.String()
}
