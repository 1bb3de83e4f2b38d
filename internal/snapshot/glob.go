package snapshot

import "strings"

// A glob matches one name of a path, byte by byte, as git's wildmatch does.
type glob struct {
	// prefix and suffix are the literal ends of the glob. They turn down most
	// names at once. middle is what lies between them.
	prefix, suffix string
	middle         []token
	// anyDepth marks **, which matches any number of names.
	anyDepth bool
}

// A token is a star, a class of bytes, or else one literal byte.
type token struct {
	class   *byteSet
	star    bool
	literal byte
}

func (t token) isLiteral() bool { return !t.star && t.class == nil }

type byteSet [4]uint64

func (s *byteSet) add(from, to byte) {
	for c := int(from); c <= int(to); c++ {
		s[c/64] |= 1 << (c % 64)
	}
}

func (s *byteSet) has(c byte) bool { return s[c/64]&(1<<(c%64)) != 0 }

func (s *byteSet) invert() *byteSet { return &byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// parseGlobs reads a pattern into one glob for each name. It returns nil for a
// malformed pattern, which in git matches nothing.
func parseGlobs(text string) []glob {
	var (
		globs  []glob
		tokens []token
	)
	endName := func(plainSlash bool) {
		g := newGlob(tokens)
		if len(tokens) >= 2 && g.prefix == "" && g.suffix == "" && len(g.middle) == 1 && g.middle[0].star {
			// Only "**/" may match no name at all.
			if !plainSlash {
				globs = append(globs, g)
			}
			g = glob{anyDepth: true}
		}
		globs, tokens = append(globs, g), tokens[:0]
	}
	for text != "" {
		c := text[0]
		text = text[1:]
		switch c {
		case '/':
			endName(true)
		case '*':
			tokens = append(tokens, token{star: true})
		case '?':
			tokens = append(tokens, token{class: new(byteSet).invert()})
		case '[':
			var class *byteSet
			if class, text = parseClass(text); class == nil {
				return nil
			}
			tokens = append(tokens, token{class: class})
		case '\\':
			if text == "" {
				return nil
			}
			if c, text = text[0], text[1:]; c == '/' {
				endName(false)
			} else {
				tokens = append(tokens, token{literal: c})
			}
		default:
			tokens = append(tokens, token{literal: c})
		}
	}
	endName(false)
	return globs
}

func newGlob(tokens []token) glob {
	start, end := 0, len(tokens)
	for start < end && tokens[start].isLiteral() {
		start++
	}
	for start < end && tokens[end-1].isLiteral() {
		end--
	}
	g := glob{prefix: literals(tokens[:start]), suffix: literals(tokens[end:])}
	for i := start; i < end; i++ {
		if repeat := i > start && tokens[i].star && tokens[i-1].star; !repeat {
			g.middle = append(g.middle, tokens[i])
		}
	}
	return g
}

func literals(tokens []token) string {
	text := make([]byte, len(tokens))
	for i, t := range tokens {
		text[i] = t.literal
	}
	return string(text)
}

// parseClass reads what follows "[" up to the closing "]". The class is nil if
// it is malformed.
func parseClass(text string) (class *byteSet, rest string) {
	class = new(byteSet)
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	// last is the member that a dash would start a range from, or zero.
	var last byte
	for first := true; text != ""; first = false {
		if text[0] == ']' && !first {
			if negated {
				class = class.invert()
			}
			return class, text[1:]
		}
		if name, after, ok := cutClassName(text); ok {
			ranges := classRanges(name)
			if ranges == "" {
				break
			}
			for ; ranges != ""; ranges = ranges[2:] {
				class.add(ranges[0], ranges[1])
			}
			last, text = 0, after
			continue
		}
		isRange := text[0] == '-' && last != 0 && len(text) > 1 && text[1] != ']'
		if isRange {
			text = text[1:]
		}
		if text[0] == '\\' && len(text) > 1 {
			text = text[1:]
		}
		if isRange {
			class.add(last, text[0])
			last = 0
		} else {
			last = text[0]
			class.add(last, last)
		}
		text = text[1:]
	}
	return nil, ""
}

// cutClassName reads a leading "[:name:]".
func cutClassName(text string) (name, rest string, ok bool) {
	if text, ok = strings.CutPrefix(text, "[:"); !ok {
		return "", "", false
	}
	if name, rest, ok = strings.Cut(text, "]"); !ok {
		return "", "", false
	}
	name, ok = strings.CutSuffix(name, ":")
	return name, rest, ok
}

// classRanges returns the first and last byte of each range in a named class.
func classRanges(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~",
		"punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}

func (g *glob) match(name string) bool {
	if len(g.middle) == 0 {
		return name == g.prefix
	}
	name, ok := strings.CutSuffix(name, g.suffix)
	if ok {
		name, ok = strings.CutPrefix(name, g.prefix)
	}
	return ok && matchSequence(len(g.middle), len(name),
		func(p int) bool { return g.middle[p].star },
		func(p, i int) bool {
			if t := g.middle[p]; t.class != nil {
				return t.class.has(name[i])
			}
			return g.middle[p].literal == name[i]
		})
}

func matchPath(globs []glob, names []string) bool {
	return matchSequence(len(globs), len(names),
		func(p int) bool { return globs[p].anyDepth },
		func(p, i int) bool { return globs[p].match(names[i]) })
}

// matchSequence matches a pattern of the given number of steps against items.
// A wild step takes any number of items, and any other takes one that it fits.
// Only the latest wild step is ever retried, so no pattern takes exponential time.
func matchSequence(steps, items int, wild func(p int) bool, fits func(p, i int) bool) bool {
	p, i, retryP, retryI := 0, 0, -1, 0
	for p < steps || i < items {
		switch {
		case p < steps && wild(p):
			p++
			retryP, retryI = p, i
		case p < steps && i < items && fits(p, i):
			p, i = p+1, i+1
		case retryP >= 0 && retryI < items:
			retryI++
			p, i = retryP, retryI
		default:
			return false
		}
	}
	return true
}
