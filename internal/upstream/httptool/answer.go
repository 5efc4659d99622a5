package httptool

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

// Binary is the media type of bytes of no known kind.
const Binary = "application/octet-stream"

var textualType = regexp.MustCompile(`^text/|[/+](x-)?(json|jsonl|ndjson|json-seq|xml|yaml|toml|csv|sql|jwt|graphql|javascript|www-form-urlencoded)$`)

// IsJSON reports whether a media type without parameters is a kind of JSON.
func IsJSON(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// IsText reports whether a media type without parameters is a kind of text.
func IsText(mediaType string) bool { return IsJSON(mediaType) || textualType.MatchString(mediaType) }

func readBody(ctx context.Context, options *upstream.Options, response *http.Response, recipient *web.Recipient) ([]byte, error) {
	if response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified || response.Body == http.NoBody {
		return nil, nil
	}
	if !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return options.ReadAnswer(ctx, response, recipient)
	}
	unzipped, err := gzip.NewReader(response.Body)
	if err != nil {
		return nil, options.Failed("sent a broken gzip answer", err)
	}
	return options.ReadAnswer(ctx, &http.Response{Body: unzipped, ContentLength: -1}, recipient)
}

func result(response *http.Response, body []byte) *rawjson.Node {
	mediaType := web.MediaType(response.Header)
	text, isText := decode(response.Header, mediaType, body)
	switch {
	case response.StatusCode/100 != 2:
		return failure(response.StatusCode, text, isText)
	case len(body) == 0:
		return resultOf(mcp.TextBlock(status(response.StatusCode)))
	case !isText:
		return resultOf(binaryBlock(mediaType, body))
	case IsJSON(mediaType):
		if value, err := rawjson.ParseLenient(text, 0); err == nil {
			return mcp.StructuredResult(value)
		}
	}
	return resultOf(mcp.TextBlock(string(text)))
}

func resultOf(block *rawjson.Node) *rawjson.Node {
	return rawjson.Object().Set("content", rawjson.Array(block))
}

func status(code int) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", code, http.StatusText(code)))
}

func failure(code int, text []byte, isText bool) *rawjson.Node {
	message := status(code)
	if code/100 == 3 {
		// Its body tends to repeat the URL, which may hold a credential.
		return mcp.ErrorResult(message + ": the gateway follows no redirect")
	}
	if reason := bytes.TrimSpace(text); isText && len(reason) > 0 {
		message += ": " + string(reason)
	}
	return mcp.ErrorResult(message)
}

// decode gives a textual body in UTF-8. What claims to be UTF-8 and is not
// counts as binary, so that no byte of it is lost.
func decode(header http.Header, mediaType string, body []byte) (text []byte, isText bool) {
	if mediaType != "" && !IsText(mediaType) {
		return nil, false
	}
	text = body
	if _, params, _ := mime.ParseMediaType(header.Get("Content-Type")); params["charset"] != "" && !strings.EqualFold(params["charset"], "utf-8") {
		if charset, err := htmlindex.Get(params["charset"]); err == nil {
			text, _ = charset.NewDecoder().Bytes(body) // a decoder replaces what it cannot read
		}
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), utf8.Valid(text)
}

func binaryBlock(mediaType string, body []byte) *rawjson.Node {
	kind, _, _ := strings.Cut(mediaType, "/")
	block, mimeType := rawjson.Object(), rawjson.String(cmp.Or(mediaType, Binary))
	if kind == "image" || kind == "audio" {
		return block.Set("type", rawjson.String(kind)).Set("mimeType", mimeType).Set("data", rawjson.From(body))
	}
	resource := rawjson.Object().Set("uri", rawjson.String("urn:ctxgate:answer")).Set("mimeType", mimeType).Set("blob", rawjson.From(body))
	return block.Set("type", rawjson.String("resource")).Set("resource", resource)
}
