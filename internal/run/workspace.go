package run

// The workflows of runs in a workspace: Retake's own agent, and the tool calls of an MCP client.
const (
	WorkflowWorkspace = "workspace"
	WorkflowMCP       = "mcp"
)

// A Workspace says where a run worked, and what it did there.
type Workspace struct {
	// Name is that of the folder, and Dir its absolute path. A fork has its
	// base's, though it worked in a copy. An imported run's Dir is another machine's.
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// MaxSensitivity is that of the memory which the tools could see.
	MaxSensitivity string `json:"max_sensitivity"`
	// Continues is the id of the run that this one follows up.
	Continues string `json:"continues,omitempty"`
	// Brief names the blob of all that the agent started from, so that a later
	// release, with other prompts and skills, still replays the run.
	Brief Hash `json:"brief,omitzero"`

	// The rest is set when the run ends.
	Read      []string        `json:"read,omitempty"`
	Changed   []FileChange    `json:"changed,omitempty"`
	Citations []CitationCheck `json:"citations,omitempty"`
}

// A FileChange is a file that a run has "added", "changed" or "removed".
type FileChange struct {
	Path   string `json:"path"`
	Status string `json:"status"`
}

// A CitationCheck is what the program found of one citation.
type CitationCheck struct {
	// File holds the citation, on Line. It is empty for the run's answer.
	File   string `json:"file"`
	Line   int    `json:"line"`
	Target string `json:"target"`
	// Status is "ok", "unconfirmed", or a word for what is broken.
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}
