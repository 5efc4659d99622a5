package ftsindex

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestParseDocument(t *testing.T) {
	for input, want := range map[string]string{
		`{"id": 18446744073709551615, "n": 1.10}`:      `{"id":"18446744073709551615","n":1.10}`,
		"\uFEFF {\"_id\": \"a\", \"Title\": 1984}\r\n": `{"id":"a","title":"1984"}`,
		`{"ID": "a", "_id": "b", "text": null}`:        `{"id":"a","_id":"b"}`,
		`{"id": "a", "time": "", "tags": [ "x" ]}`:     `{"id":"a","tags":["x"]}`,
	} {
		d, err := ParseDocument([]byte(input), nil)
		check(t, err)
		if got, err := d.MarshalJSON(); string(got) != want {
			t.Errorf("%s gave %s, %v", input, got, err)
		}
	}
}

func TestBadDocumentsNameTheirFault(t *testing.T) {
	for input, mention := range map[string]string{
		``: "JSON object", `[]`: "JSON object", `{"id": "a"`: "not valid JSON", `{"id": "a", "id": "b"}`: "duplicate",
		`{"text": "x"}`: `no "id"`, `{"id": 1.5}`: "integer", `{"id": true}`: "integer", `{"id": "a", "Id": "b"}`: "twice",
		`{"id": "a", "text": ["x"]}`: `"text"`, `{"id": "a", "time": "03/04/2025"}`: "could be two", `{"id": "a", "time": "2025-02-30"}`: `"time"`,
		`{"id": "a", "time": 2025}`: `"time"`, `{"id": "` + strings.Repeat("a", MaxIDBytes+1) + `"}`: "limit",
	} {
		_, err := ParseDocument([]byte(input), nil)
		wantInputError(t, err, mention)
	}
}

func TestDateSpellings(t *testing.T) {
	beijing := time.FixedZone("", 8*3600)
	for want, spellings := range map[string][]string{
		"2025-03-13T16:00:00Z": {
			`"2025-03-14"`, `"2025/3/14"`, `"2025.03.14"`, `20250314`, `"2025年3月14日"`, `"14.3.2025"`, `"3/14/2025"`, `"14/03/2025"`,
			`"March 14, 2025"`, `"14 mar 2025"`, `"14-Mar-2025"`, `1741881600`, `1741881600000`, `" 1741881600 "`,
		},
		"2025-03-14T07:09:00Z": {
			`"2025-03-14T07:09:00Z"`, `"2025-03-14t07:09:00z"`, `"2025-03-14 15:09"`, `"2025-03-14T15:09:00.000"`, `"2025-03-14 15:09:00+08"`,
			`"2025-03-14T08:09:00+0100"`, `"2025-03-14 07:09:00 UTC"`, `"Fri, 14 Mar 2025 07:09:00 GMT"`, `"3/14/2025 3:09 pm"`,
			`"2025年3月14日15:09"`, `"20250314T070900Z"`,
		},
	} {
		for _, spelling := range spellings {
			d, err := ParseDocument(fmt.Appendf(nil, `{"id": 1, "time": %s}`, spelling), beijing)
			if got := d.Time.UTC().Format(time.RFC3339Nano); got != want {
				t.Errorf("%s gave %s, %v", spelling, got, err)
			}
		}
	}
}

func FuzzDocumentsSurviveExport(f *testing.F) {
	f.Add([]byte(`{"id": 1, "title": "a", "time": "1.2.2025 3:04 PM", "n": [1e400, {"a": null}]}`))
	f.Add([]byte(`{"id": 1, "time": "2025-01-01T00:00:00+24:00"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := ParseDocument(data, nil)
		if err != nil {
			wantInputError(t, err, "")
			return
		}
		first, err := d.MarshalJSON()
		check(t, err)
		d, err = ParseDocument(first, nil)
		check(t, err)
		if second, err := d.MarshalJSON(); string(first) != string(second) {
			t.Errorf("%s became %s, %v", first, second, err)
		}
	})
}

func TestFieldValuesAreLimited(t *testing.T) {
	withList := func(members int) error {
		_, err := ParseDocument(fmt.Appendf(nil, `{"id": 1, "list": [[0, 0]%s]}`, bytes.Repeat([]byte(",0"), members-1)), nil)
		return err
	}
	check(t, withList(MaxFieldValues-1))
	wantInputError(t, withList(MaxFieldValues), "limit of 100000")
}
