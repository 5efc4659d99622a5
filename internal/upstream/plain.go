package upstream

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// isPlain reports whether a request needs none of the cleaning, refusing and
// framing that net/http does for an unusual one.
func isPlain(request *http.Request) bool {
	for name, values := range request.Header {
		switch name {
		case "Upgrade", "Host", "Content-Length", "Transfer-Encoding", "Trailer", "Connection", "Expect":
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return false
			}
		}
	}
	host, unusual := cmp.Or(request.Host, request.URL.Host), func(c rune) bool { return c <= ' ' || c > '~' }
	return (request.ContentLength > 0) == hasBody(request) && !request.Close && httpguts.ValidHeaderFieldName(request.Method) &&
		httpguts.ValidHostHeader(host) && !strings.Contains(host, "%") && request.URL.Opaque == "" && !strings.ContainsFunc(request.URL.RawQuery, unusual)
}

func hasBody(request *http.Request) bool { return request.Body != nil && request.Body != http.NoBody }

// appendPlain appends a plain request as Request.Write would send it, but without
// sorting and cleaning its headers.
func appendPlain(dst []byte, request *http.Request) ([]byte, error) {
	head := append(append(dst, request.Method...), ' ')
	head = append(append(head, request.URL.RequestURI()...), " HTTP/1.1\r\n"...)
	head = appendField(head, "Host", cmp.Or(request.Host, request.URL.Host))
	if request.Header["User-Agent"] == nil {
		head = appendField(head, "User-Agent", "Go-http-client/1.1")
	}
	for name, values := range request.Header {
		for _, value := range values {
			head = appendField(head, name, value)
		}
	}
	if hasBody(request) || request.Method == http.MethodPost || request.Method == http.MethodPut || request.Method == http.MethodPatch {
		head = append(strconv.AppendInt(append(head, "Content-Length: "...), request.ContentLength, 10), "\r\n"...)
	}
	if head = append(head, "\r\n"...); !hasBody(request) {
		return head, nil
	}
	defer request.Body.Close()
	whole := slices.Grow(head, int(request.ContentLength))[:len(head)+int(request.ContentLength)]
	_, err := io.ReadFull(request.Body, whole[len(head):])
	return whole, err
}

func appendField(head []byte, name, value string) []byte {
	return append(append(append(append(head, name...), ": "...), value...), "\r\n"...)
}
