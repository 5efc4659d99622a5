package yamljson

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// listLines are the lines that could make a part mean something else by itself.
var listLines = []string{
	"- a", "- a", "- b: 1", "- b: 1", "  c: [2]", "- ", "-", "- - x", "  - y", "  more", "", "# - note", "- k:", "- ? k",
	`- "open`, `- shut"`, "- 'open", "- shut'", "- [1,", "- 2]", "- {k:", "- |", "- |+", "- >-", "- k: |2", "    text",
	"- &x 1", "- &x {m: 2}", "- *x", "- <<: *x", "&x", "- &x", "!own", "- !!str 1", "- !!str", "%TAG !! tag:other,2000:\n---",
	"---", "...", "--- |", "--- !!null", "--- !!null x", "key:", "~", "- a\r", "- a\r- b", "- a\u2028- b", "- \ufeffa", "\ufeff- a", "- \xff", "\t",
}

// readsAlike reports whether the source could be read in parts.
func readsAlike(t *testing.T, source []byte, size int) bool {
	inParts, ok := layOutInParts(source, size)
	if whole, err := layOut(source); ok && (err != nil || string(whole) != string(inParts)) {
		t.Fatalf("%q is %q in parts of %d, but whole it is %q (%v)", source, inParts, size, whole, err)
	}
	return ok
}

func TestAListReadsTheSameInPartsAsWhole(t *testing.T) {
	random, cut := rand.New(rand.NewPCG(5, 6)), 0
	for range 30_000 {
		lines := make([]string, 2+random.IntN(5))
		for i := range lines {
			lines[i] = listLines[random.IntN(len(listLines))]
		}
		if readsAlike(t, []byte(strings.Join(lines, "\n")), random.IntN(12)) {
			cut++
		}
	}
	if cut < 2000 {
		t.Errorf("only %d lists were read in parts", cut)
	}
}

func FuzzAListReadsTheSameInPartsAsWhole(f *testing.F) {
	for _, line := range listLines {
		f.Add([]byte("- &x a\n"+line+"\n- b\n"+line), uint8(0))
	}
	f.Fuzz(func(t *testing.T, source []byte, size uint8) { readsAlike(t, source, int(size)) })
}

func TestALongListKeepsItsAnchorsAndLines(t *testing.T) {
	const items = partBytes
	long := "- &first a\n" + strings.Repeat("- b: 1\n", items)
	for _, last := range []string{"- a", "- *first"} {
		document, err := Parse([]byte(long + last))
		if err != nil || !strings.HasSuffix(string(document.JSON), `{"b":1},"a"]`) || document.ItemLines()[items+1] != items+2 {
			t.Errorf("%s: %v", last, err)
		}
	}
	if _, err := Parse([]byte(long + "- *gone")); err == nil || err.(*Error).Line != items+2 { //nolint:errorlint // Parse promises the type
		t.Errorf("got %v", err)
	}
}
