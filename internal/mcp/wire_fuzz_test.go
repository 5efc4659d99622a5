package mcp

import (
	"bytes"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

func FuzzAnyTextCrossesInAHeader(f *testing.F) {
	for _, seed := range []string{"plain", " padded ", "订单", "a\r\nb: c", EncodeHeader("é"), wrapPrefix + "!" + wrapSuffix} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		header := EncodeHeader(text)
		if decoded, ok := DecodeHeader(header); !ok || decoded != text || strings.ContainsFunc(header, notPrintableASCII) || strings.TrimSpace(header) != header {
			t.Errorf("%q travels as %q and arrives as %q (%v)", text, header, decoded, ok)
		}
	})
}

func FuzzAMessageIsWrittenAsOneLineThatReadsAlike(f *testing.F) {
	for _, seed := range []string{
		"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"a\":[1,\r\n2]}}", `{"jsonrpc":"2.0","method":"n"}`,
		`{"jsonrpc":"2.0","id":"a","result":{}}`, `{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"m","data":[]}}`,
	} {
		f.Add([]byte(seed))
	}
	read := func(data []byte) (*Message, error) {
		envelope, err := rawjson.Parse(data, MessageLevels)
		if err != nil {
			return nil, err
		}
		return ReadMessage(envelope)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := read(data)
		if err != nil {
			return
		}
		line := message.AppendLine(nil)
		again, err := read(line)
		if err != nil || bytes.ContainsAny(line, "\r\n") || again.Method != message.Method || !bytes.Equal(again.ID, message.ID) || !bytes.Equal(again.AppendLine(nil), line) {
			t.Errorf("%q was written as %q (%v)", data, line, err)
		}
	})
}
