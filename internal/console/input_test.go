package console

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"
)

func sampleEntries() []entry {
	return []entry{
		{kind: kindTerminal, data: layout{rows: 24, columns: 80, stdout: true}.encode()},
		{kindData, cue{answered: 3, busy: true, reading: true, mode: mode{raw: true}, prompt: 65535, gap: time.Second}, []byte("hi\xff\r")},
		{kindWithheld, cue{mode: mode{silent: true}}, []byte("\r")},
	}
}

func inputOf(entries ...entry) *Input {
	in := new(Input)
	for _, e := range entries {
		in.add(e)
	}
	return in
}

func TestInputOnlyGrowsAndSurvivesEncoding(t *testing.T) {
	var in Input
	if in.Encode() != nil || in.Version() != 0 {
		t.Fatal("the zero Input is not empty")
	}
	for _, e := range sampleEntries() {
		before, version := in.Encode(), in.Version()
		in.add(e)
		if !bytes.HasPrefix(in.Encode(), before) || in.Version() == version {
			t.Errorf("adding %v did not append", e)
		}
	}
	decoded, err := DecodeInput(in.Encode())
	if err != nil {
		t.Fatal(err)
	}
	if got := decoded.entries(); !reflect.DeepEqual(got, sampleEntries()) || decoded.Withheld() != 1 {
		t.Errorf("decoded %v", got)
	}
}

func TestInputIsBounded(t *testing.T) {
	in := new(Input)
	for range 3 {
		in.add(entry{kind: kindData, data: make([]byte, MaxInput/2)})
	}
	decoded, err := DecodeInput(in.Encode())
	if err != nil {
		t.Fatal(err)
	}
	if size := len(in.Encode()); !in.Truncated() || !decoded.Truncated() || size > MaxInput || size < MaxInput-100 {
		t.Errorf("kept %d bytes, truncated %v", size, in.Truncated())
	}
}

func TestDecodeInputNamesTheFault(t *testing.T) {
	good := string(inputOf(sampleEntries()...).Encode())
	for text, want := range map[string]string{
		"hello":                                "not in Retake's format",
		magic + "\x09":                         "upgrade Retake",
		good[:len(good)-1]:                     "damaged at byte",
		magic + "\x01\x01\x00\x00\x00\x00\x00": "damaged at byte 13",
	} {
		if _, err := DecodeInput([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("DecodeInput(%q) = %v, want %q", text, err, want)
		}
	}
}

func FuzzDecodeInput(f *testing.F) {
	f.Add(inputOf(sampleEntries()...).Encode())
	f.Add([]byte(magic))
	f.Fuzz(func(t *testing.T, b []byte) {
		in, err := DecodeInput(b)
		if err != nil {
			return
		}
		in.script()
		if !bytes.Equal(in.Encode(), b) {
			t.Errorf("encodes as %q", in.Encode())
		}
	})
}
