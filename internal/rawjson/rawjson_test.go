package rawjson_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func parse(t *testing.T, text string) *rawjson.Node {
	t.Helper()
	node, err := rawjson.ParseLenient([]byte(text), 1)
	if err != nil {
		t.Fatal(err)
	}
	return node
}

func TestAnEditLeavesTheRestAsItWas(t *testing.T) {
	node := parse(t, `{"big":7340012345678901233,"odd":[1.50, "\ud83d"],"meta":{"x":1e2},"gone":0}`)
	node.Child("meta").Set("y", rawjson.String(`a"b`))
	node.Delete("gone")
	const want = `{"big":7340012345678901233,"odd":[1.50, "\ud83d"],"meta":{"x":1e2,"y":"a\"b"}}`
	if got := string(node.Bytes()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSetReplacesEveryDuplicateInPlace(t *testing.T) {
	node := parse(t, `{"a":1,"b":2,"\u0061":3}`)
	if got := node.Get("a").Plain(); got != "3" {
		t.Errorf("Get gave %s, want the last duplicate", got)
	}
	if got := string(node.Set("a", rawjson.From(4)).Bytes()); got != `{"a":4,"b":2}` {
		t.Errorf("got %s", got)
	}
}

func TestParseRefusesWhatReadersDisagreeOn(t *testing.T) {
	for _, text := range []string{`{"a":1,"a":2}`, `{"x":{"a":1,"\u0061":2}}`, "\"\xff\"", `{} {}`, ``, `{"a":`, `[1,]`, `{"a":1]`} {
		if _, err := rawjson.Parse([]byte(text), 1); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestParseDeepStopsAtTheLimit(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := rawjson.ParseDeep(nested(rawjson.MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := rawjson.ParseDeep(nested(rawjson.MaxDepth + 1)); !errors.Is(err, rawjson.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

func TestEveryValueIsCounted(t *testing.T) {
	if got := rawjson.CountValues([]byte(`{"a":[0,{"b":"1,2"},[]],"c":null}`)); got != 7 {
		t.Errorf("counted %d", got)
	}
}

func TestOnlyAnEnvelopesOwnLevelsAreLimited(t *testing.T) {
	many := "[" + strings.Repeat("0,", 200_000) + "0]"
	if _, err := rawjson.ParseEnvelope([]byte(`{"result":{"rows":`+many+`}}`), 2); err != nil {
		t.Error(err)
	}
	if _, err := rawjson.ParseEnvelope([]byte(`{"result":`+many+`}`), 2); err == nil || !strings.Contains(err.Error(), "limit of 100000") {
		t.Errorf("got %v", err)
	}
}

func TestEqualGoesByMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`{"a":1,"b":["\u0041"]}`, `{"b":["A"],"a":1.0}`, true},
		{`100`, `1e2`, true},
		{`9007199254740993`, `9007199254740992`, false},
		{`"1"`, `1`, false},
		{`[1,2]`, `[2,1]`, false},
		{`{"a":1}`, `{"b":1}`, false},
		{`1e999999999`, `1e999999998`, false},
	} {
		if got := rawjson.Equal(parse(t, c.a), parse(t, c.b)); got != c.want {
			t.Errorf("Equal(%s, %s) = %v", c.a, c.b, got)
		}
	}
}

func TestAnAbsentValueCanBeRead(t *testing.T) {
	absent := parse(t, `{"a":5}`).At("a", "b", "c")
	absent.Delete("x")
	if absent.Given() || absent.Text() != "" || absent.Bytes() != nil || absent.Take("x") != nil || absent.Clone() != nil {
		t.Error("an absent value has content")
	}
}

// Long strings are read a block at a time, so every escape is tried at every offset.
func TestLongStringsAreCheckedLikeShortOnes(t *testing.T) {
	pieces := []string{"a", "n", "words ", `\"`, `\n`, `\\`, `\t`, `\u00e9`, "é", "\xa2", "\xdc", "\xee", " ", "\x7f"}
	faults := []string{`"`, `\`, `\x`, `\u12g4`, "\n", "\x1f", "\x00", "\\\xa2", "\\\xee", ""}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		parts, usual := make([]string, 1+random.IntN(120)), 5+random.IntN(len(pieces)-4)
		for i := range parts {
			parts[i] = pieces[random.IntN(usual)]
		}
		parts[random.IntN(len(parts))] = faults[random.IntN(len(faults))]
		data := []byte(`["` + strings.Join(parts, "") + `","after the long string"]`)
		if _, err := rawjson.ParseLenient(data, 1); (err == nil) != jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Fatalf("%q gave %v", data, err)
		}
	}
}

// The parsers accept what jsontext accepts, and splitting changes no meaning.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":null}],"c":"\u00e9\n"}`, ` [ ] `, `{"a":1,"a":2}`, `"\ud83d"`, `-0.1e+2`, `{"a"}`,
		`{"k":["0123456789abcdef0123456789\\\"abcdef\u12g4"]}`, "[[\"0123456789abcdef\x1f\"]]", `[[tru]]`, `[[{"a":{"b":1},"\u0061":2}]]`, `[[{"a":[{"a":1}],"a":2}]]`, `"0123456789\uDC00"`, "\"\xff\"", `[[01]]`} {
		f.Add([]byte(seed), uint8(1))
	}
	f.Fuzz(func(t *testing.T, data []byte, levels uint8) {
		lax := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
		if _, err := rawjson.ParseLenient(data, int(levels%4)); (err == nil) != jsontext.Value(data).IsValid(lax...) {
			t.Fatalf("ParseLenient gave %v", err)
		}
		node, err := rawjson.Parse(data, int(levels%4))
		if (err == nil) != jsontext.Value(data).IsValid() {
			t.Fatalf("Parse gave %v", err)
		} else if err != nil {
			return
		}
		before, after := jsontext.Value(bytes.Clone(data)), node.Bytes().Clone()
		if err := errors.Join(before.Format(), after.Format()); err != nil || !bytes.Equal(before, after) {
			t.Fatalf("%s became %s (%v)", before, after, err)
		}
	})
}

func TestADuplicateNameIsRefusedWhereverItStands(t *testing.T) {
	for count := range 40 {
		var members strings.Builder
		for i := range count {
			fmt.Fprintf(&members, `"k%d":{"k%[1]d":%[1]d},`, i)
		}
		for last, valid := range map[string]bool{"other": true, "k0": count == 0, fmt.Sprint("k", count-1): count == 0, `\u006b0`: count == 0} {
			document := fmt.Sprintf(`[[{%s"%s":0}]]`, &members, last)
			if _, err := rawjson.Parse([]byte(document), 1); (err == nil) != valid {
				t.Errorf("%s gave %v", document, err)
			}
		}
	}
}
