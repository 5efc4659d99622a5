// Package web holds what the doors and the upstreams share of HTTP: bounded
// bodies, media types and the writing of answers.
package web

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// Media types.
const (
	JSON        = "application/json"
	EventStream = "text/event-stream"
)

// ErrTooLarge is ReadAtMost's error for a body past its limit.
var ErrTooLarge = errors.New("the body is over the limit")

// trustedLength is how much memory a declared length can claim before the
// bytes arrive.
const trustedLength = 1 << 20

// maxValues bounds a parsed body, where a value of two bytes takes a hundred or more.
const maxValues = 500_000

// MediaType is a message's media type, in lower case and without parameters.
func MediaType(header http.Header) string {
	value := header.Get("Content-Type")
	if value == JSON || value == EventStream {
		return value
	}
	mediaType, _, _ := mime.ParseMediaType(value)
	return mediaType
}

// ReadAtMost reads a body whose declared length is -1 if unknown.
func ReadAtMost(body io.Reader, declared, limit int64) ([]byte, error) {
	if declared > limit {
		return nil, ErrTooLarge
	}
	if declared >= 0 && declared <= trustedLength {
		data := make([]byte, declared)
		_, err := io.ReadFull(body, data)
		return data, err
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

// ReadBody reads a caller's body, which must be of the media type.
func ReadBody(r *http.Request, limit int64, mediaType string) ([]byte, error) {
	data, err := ReadUpload(r, limit, mediaType)
	if len(data) > maxValues && rawjson.CountValues(data) > maxValues {
		return nil, fault.New(fault.TooLarge, "the request body is over the limit of %d JSON values; send fewer at a time", maxValues)
	}
	return data, err
}

// ReadUpload is ReadBody for a body that is parsed a part at a time, and so may
// hold any number of values.
func ReadUpload(r *http.Request, limit int64, mediaTypes ...string) ([]byte, error) {
	if !slices.Contains(mediaTypes, MediaType(r.Header)) {
		return nil, fault.New(fault.UnsupportedMedia, "send Content-Type: %s", strings.Join(mediaTypes, " or "))
	}
	if coding := r.Header["Content-Encoding"]; coding != nil && coding[0] != "" && !strings.EqualFold(coding[0], "identity") {
		return nil, fault.New(fault.UnsupportedMedia, "send the body uncompressed, without Content-Encoding")
	}
	var data []byte
	var err error
	if claim, large := r.Body.(*Claim); large {
		data, err = claim.read(r.Context(), r.ContentLength, limit)
	} else {
		data, err = ReadAtMost(r.Body, r.ContentLength, limit)
	}
	if err != nil {
		return nil, unreadable(err, limit)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}

func unreadable(err error, limit int64) error {
	if _, public := errors.AsType[*fault.Error](err); public {
		return err
	} else if errors.Is(err, ErrTooLarge) {
		return fault.New(fault.TooLarge, "the request body is over the limit of %d bytes", limit)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fault.New(fault.InvalidRequest, "the request body stopped arriving before its end; send it again").Because(err)
	}
	return fault.New(fault.InvalidRequest, "the request body was cut short").Because(err)
}
