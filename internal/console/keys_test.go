package console

import (
	"bytes"
	"slices"
	"testing"
)

func TestScanKey(t *testing.T) {
	for text, want := range map[string]keyKind{
		"é": keyText, "\r": keyEnter, "\x7f": keyErase, "\x03": keyInterrupt, "\x1a": keySuspend,
		"\x1b[A": keyControl, "\x1bOA": keyControl, "\x1bb": keyControl, "\x1b[200~": keyPasteStart,
		"\x1b[12;40R": keyReport, "\x1b[?62;22c": keyReport, "\x1b[I": keyReport, "\x1b[<0;3;4M": keyReport,
		"\x1b]11;rgb:0/0/0\x1b\\": keyReport, "\x1b]10;rgb:0/0/0\a": keyReport, "\x1bP>|term 1\x1b\\": keyReport,
		"\x1b[97u": keyText, "\x1b[97;2u": keyText, "\x1b[97;1:3u": keyReport, "\x1b[13u": keyEnter,
		"\x1b[13;2u": keyControl, "\x1b[99;5u": keyInterrupt, "\x1b[27;2;65~": keyText,
	} {
		k, ok := scanKey([]byte(text + "x"))
		if !ok || k.kind != want || string(k.data) != text {
			t.Errorf("scanKey(%q) = %d %q, want %d", text, k.kind, k.data, want)
		}
		if _, ok := scanKey([]byte(text[:len(text)-1])); ok {
			t.Errorf("scanKey takes the start of %q for a key", text)
		}
	}
}

func FuzzScanKey(f *testing.F) {
	f.Add([]byte("a\x1b[97;2u\x1b]11;x\x1b\\\xc3\x1b"))
	f.Fuzz(func(t *testing.T, b []byte) {
		for k, ok := scanKey(b); ok; k, ok = scanKey(b) {
			if len(k.data) == 0 || !bytes.HasPrefix(b, k.data) {
				t.Fatalf("scanKey(%q) = %q", b, k.data)
			}
			b = b[len(k.data):]
		}
		if len(b) >= maxSequence {
			t.Errorf("%d bytes are left waiting", len(b))
		}
	})
}

// How output is cut into reads must not change what a screen makes of it.
func FuzzScreen(f *testing.F) {
	f.Add([]byte("\x1b[1mé >\x1b[0m \r\n\x1b[6nName: "), 7)
	f.Fuzz(func(t *testing.T, b []byte, cut int) {
		if cut < 0 || cut > len(b) {
			return
		}
		var whole, parts screen
		want, _ := whole.write(b)
		first, _ := parts.write(b[:cut])
		second, _ := parts.write(b[cut:])
		if got := slices.Concat(first, second); !bytes.Equal(got, want) || parts.checksum() != whole.checksum() {
			t.Errorf("cut at %d gives %q, whole %q", cut, got, want)
		}
	})
}
