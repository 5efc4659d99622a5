package seal

import (
	"bytes"
	"testing"
)

func FuzzNoOtherTextOrOwnerOpensAToken(f *testing.F) {
	f.Add([]byte("state"), "ann", "", uint(0))
	f.Add([]byte{}, "bob", "A", uint(9))
	f.Add([]byte("state"), "ann", "\n", uint(3))
	sealer := New(Key{1})
	f.Fuzz(func(t *testing.T, payload []byte, owner, inserted string, at uint) {
		token := sealer.Seal("test", "ann", payload)
		at %= uint(len(token) + 1)
		opened, ok := sealer.Open("test", owner, token[:at]+inserted+token[at:])
		if ok != (owner == "ann" && inserted == "") || ok && !bytes.Equal(opened, payload) {
			t.Errorf("with %q put in at %d, and for %q, it opens: %v", inserted, at, owner, ok)
		}
	})
}
