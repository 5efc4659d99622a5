package frame

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func readEvents(source io.Reader, limit int64) (events []string, position Position, err error) {
	reader := NewReader(source, limit)
	defer reader.Release()
	for {
		event, err := reader.Event(&position)
		if err != nil {
			return events, position, err
		}
		events = append(events, event.Type+"|"+string(event.Data))
	}
}

func TestEvents(t *testing.T) {
	for name, test := range map[string]struct {
		stream   string
		want     []string
		position Position
	}{
		"priming and comments": {"id: p1\nretry: 50\ndata:\n\n: waiting\n\ndata: a\n\n", []string{"|a"}, Position{"p1", 50 * time.Millisecond}},
		"every line break":     {"data:a\r\n\r\ndata:b\r\rdata:c\n\n", []string{"|a", "|b", "|c"}, Position{}},
		"several data lines":   {"data: a\ndata\ndata:  b\n\n", []string{"|a\n\n b"}, Position{}},
		"types":                {"event: endpoint\ndata: /m\n\nevent: message\ndata: a\n\nevent: x\n\ndata: b\n\n", []string{"endpoint|/m", "|a", "|b"}, Position{}},
		"byte order mark":      {"\ufeffdata: a\n\n", []string{"|a"}, Position{}},
		"bad id and retry":     {"id: 1\n\nid: \x00\nretry: -1\n\n", nil, Position{LastID: "1"}},
		"unfinished event":     {"id: 1\ndata: a\n\nid: 2\ndata: b", []string{"|a", "|b"}, Position{LastID: "1"}},
	} {
		events, position, err := readEvents(iotest.OneByteReader(strings.NewReader(test.stream)), 100)
		if !errors.Is(err, io.EOF) || !slices.Equal(events, test.want) || position != test.position {
			t.Errorf("%s: got %q at %+v, %v", name, events, position, err)
		}
	}
}

func TestLimitIsExact(t *testing.T) {
	const limit = 3 << 20
	for size, want := range map[int]error{limit: nil, limit + 1: ErrTooLarge} {
		text := strings.Repeat("x", size)
		all, _, errAll := NewReader(strings.NewReader(text), limit).All()
		line, errLine := NewReader(strings.NewReader(text+"\n"), limit).Line()
		event, errEvent := NewReader(strings.NewReader("data: "+text+"\n\n"), limit).Event(&Position{})
		if !errors.Is(errAll, want) || !errors.Is(errLine, want) || !errors.Is(errEvent, want) {
			t.Errorf("%d bytes: %v, %v, %v", size, errAll, errLine, errEvent)
		}
		if want == nil && (string(all) != text || string(line) != text || string(event.Data) != text) {
			t.Errorf("%d bytes did not arrive whole", size)
		}
	}
	if _, _, err := readEvents(strings.NewReader(strings.Repeat("data: x\n", 100)), 100); !errors.Is(err, ErrTooLarge) {
		t.Errorf("many short data lines: %v", err)
	}
}

var anyBreak = regexp.MustCompile("\r\n|\r|\n")

// FuzzReader checks that lines agree with a plain split, and that events do
// not depend on how the bytes arrive.
func FuzzReader(f *testing.F) {
	f.Add([]byte("id: 1\r\ndata: a\rdata:b\n\n:c\nretry: 5\n\nevent: e\ndata: 0123456789"), uint8(9), uint16(0))
	f.Add([]byte("data: abcdefgh\r\n\r\n"), uint8(200), uint16(900))
	f.Fuzz(func(t *testing.T, data []byte, size uint8, repeats uint16) {
		data = bytes.Repeat(data[:min(len(data), 200)], int(repeats%1000)+1)
		limit := int64(size) + 1
		want := anyBreak.Split(string(data)+"\x00", -1)
		var got []string
		reader, whole := NewReader(iotest.HalfReader(io.MultiReader(bytes.NewReader(data), strings.NewReader("\x00"))), limit), ""
		for line, err := reader.Line(); !errors.Is(err, io.EOF); line, err = reader.Line() {
			if int64(len(line)) > limit {
				t.Fatalf("a piece of %d bytes", len(line))
			}
			if whole += string(line); err == nil {
				got, whole = append(got, whole), ""
			}
		}
		if !slices.Equal(want, got) {
			t.Fatal(cmp.Diff(want, got))
		}
		events, position, err := readEvents(bytes.NewReader(data), limit)
		slowEvents, slowPosition, slowErr := readEvents(iotest.OneByteReader(bytes.NewReader(data)), limit)
		if !slices.Equal(events, slowEvents) || position != slowPosition || !errors.Is(err, slowErr) {
			t.Fatalf("%q %v at once, %q %v byte by byte", events, err, slowEvents, slowErr)
		}
	})
}
