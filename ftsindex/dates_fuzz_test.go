package ftsindex

import (
	"testing"
	"time"
)

func FuzzATimeIsReadAsItsOwnPlainSpelling(f *testing.F) {
	for _, seed := range []string{"2025-03-04", "4.3.2025 3:04 pm", "Mar 4, 2025 15:04 UTC", "2025年3月4日15:04", "1741100645", "13/4/2025", "20250304T150405+0800"} {
		f.Add(seed)
	}
	zone := time.FixedZone("", 8*60*60)
	f.Fuzz(func(t *testing.T, text string) {
		read, err := ParseTime(text, zone)
		if err != nil {
			return
		}
		for _, spelling := range []string{read.Format(time.RFC3339Nano), " " + text + "\r\n"} {
			if again, err := ParseTime(spelling, zone); err != nil || !again.Equal(read) {
				t.Errorf("%q is %v, but %q is %v (%v)", text, read, spelling, again, err)
			}
		}
	})
}
