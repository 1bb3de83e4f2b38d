package launch

import (
	"slices"
	"strings"
)

// locate names the agent that a command runs, and gives the index of the
// agent's own first argument.
func locate(args []string) (name string, start int) {
	if len(args) == 0 {
		return "", 0
	}
	if name := agentOf(args[0]); name != "" {
		return name, 1
	}
	runner := program(args[0])
	if !slices.Contains([]string{"node", "bun", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn"}, runner) {
		return "", 0
	}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains([]string{"-p", "--package", "-r", "--require", "--import", "--registry", "--prefix"}, arg):
			i++
		case strings.HasPrefix(arg, "-"), slices.Contains([]string{"exec", "dlx", "x"}, arg):
		case runner == "npm" && !slices.Contains(args[:i], "--"):
			// npm keeps every flag before "--" for itself.
			if i+1 < len(args) && args[i+1] == "--" && agentOf(arg) != "" {
				return agentOf(arg), i + 2
			}
			return "", 0
		case runner == "node" && !strings.ContainsAny(arg, `/\`):
			return "", 0 // a script of the user's own, whatever its name
		default:
			return agentOf(arg), i + 1
		}
	}
	return "", 0
}

// agentOf names the agent that a program, npm package or script in one is.
func agentOf(word string) string {
	path := "/" + strings.ReplaceAll(word, `\`, "/") + "/"
	in := func(pkg string) bool {
		return strings.Contains(path, "/"+pkg+"/") || strings.HasPrefix(path, "/"+pkg+"@")
	}
	switch {
	case program(word) == "claude", in("@anthropic-ai/claude-code"):
		return ClaudeCode
	case program(word) == "codex", in("@openai/codex"):
		return Codex
	}
	return ""
}

// program returns a path's last element, less the extension of a Windows program.
func program(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	for _, extension := range []string{".exe", ".cmd", ".bat", ".ps1"} {
		name = strings.TrimSuffix(name, extension)
	}
	return name
}

// An option is one use of a flag with a value, which fills args[start:end].
type option struct {
	value      string
	start, end int
}

// flags returns the arguments before "--".
func flags(args []string) []string {
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i]
	}
	return args
}

// options finds each use of a flag: "--long V", "--long=V", and, unless short
// is empty, "-s V", "-s=V" and "-sV".
func options(args []string, long, short string) []option {
	args = flags(args)
	var found []option
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == long, short != "" && arg == short:
			if i+1 < len(args) {
				found = append(found, option{args[i+1], i, i + 2})
				i++
			}
		case strings.HasPrefix(arg, long+"="):
			found = append(found, option{arg[len(long)+1:], i, i + 1})
		case short != "" && strings.HasPrefix(arg, short):
			found = append(found, option{strings.TrimPrefix(arg[len(short):], "="), i, i + 1})
		}
	}
	return found
}

// lastOption returns the use of a flag that counts. It is zero if there is none.
func lastOption(args []string, long, short string) (option, bool) {
	found := options(args, long, short)
	if len(found) == 0 {
		return option{}, false
	}
	return found[len(found)-1], true
}
