package frame

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

// pieces gives its text in reads of any length.
type pieces struct {
	io.Reader
	random *rand.Rand
}

func (p pieces) Read(into []byte) (int, error) {
	return p.Reader.Read(into[:1+p.random.IntN(len(into))])
}

func TestAMessageStaysWholeUntilItsMemoryIsFreed(t *testing.T) {
	random, recycled := rand.New(rand.NewPCG(5, 6)), 0
	for range 40 {
		var stream strings.Builder
		want := make([]string, 12)
		for i := range want {
			want[i] = strings.Repeat(string(rune('a'+i)), 1+random.IntN(1<<random.IntN(18)))
			if stream.WriteString("data: " + want[i] + "\r\n"); random.IntN(4) == 0 {
				want[i] += "\nmore"
				stream.WriteString("data: more\n")
			}
			stream.WriteString("\n")
		}
		reader, kept := NewReader(pieces{strings.NewReader(stream.String()), random}, 1<<20), map[int][]byte{}
		for i := range want {
			event, err := reader.Event(&Position{})
			if err != nil || string(event.Data) != want[i] {
				t.Fatalf("event %d has %d bytes of %d (%v)", i, len(event.Data), len(want[i]), err)
			}
			if kept[i] = event.Data; event.Memory != nil && random.IntN(2) == 0 {
				delete(kept, i)
				event.Memory.Free()
				recycled++
			}
		}
		reader.Release()
		for i, data := range kept {
			if string(data) != want[i] {
				t.Fatalf("event %d was overwritten", i)
			}
		}
	}
	if recycled == 0 {
		t.Error("no message had memory to free")
	}
}

func TestAWholeBodyOutlivesItsReader(t *testing.T) {
	kept := map[string][]byte{}
	for size := 1; size < 8*smallBuffer; size += size/4 + 1 {
		want := strings.Repeat(string(rune('a'+size%26)), size)
		reader := NewReader(strings.NewReader(want), 1<<20)
		body, memory, _ := reader.All()
		if reader.Release(); size%3 == 0 {
			memory.Free()
		} else {
			kept[want] = body
		}
	}
	for want, body := range kept {
		if string(body) != want {
			t.Errorf("the body of %d bytes was overwritten", len(want))
		}
	}
}
