// Package documents is the gateway's use of the search engine: uploads, a
// skill's search with its reranker, and hits as callers get them.
package documents

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/policy"
)

// Library holds every tenant's documents.
type Library struct {
	*ftsindex.Store
	// Zone is that of a document's time that names none.
	Zone *time.Location
	// Transport reaches rerankers.
	Transport http.RoundTripper
	Log       *slog.Logger
}

// Remedy says what to do about a damaged file.
const Remedy = "`ctxgate tenant restore` brings the documents back from a backup and keeps the damaged file; `ctxgate tenant erase` starts afresh"

// Damaged reports whether an error names a damaged file.
func Damaged(err error) bool {
	_, ok := errors.AsType[*ftsindex.DamagedError](err)
	return ok
}

// Public makes an error of the engine's the caller's, if its input or a damaged file caused it.
func Public(err error) error {
	if damage, ok := errors.AsType[*ftsindex.DamagedError](err); ok {
		whose := "this tenant's"
		if damage.Shared() {
			whose = "the shared"
		}
		return fault.New(fault.Unavailable, "the file of %s documents is damaged, and was left as it is. For the operator: %s", whose, Remedy).Because(err)
	}
	input, ok := errors.AsType[*ftsindex.InputError](err)
	if !ok {
		return err
	} else if input.TooLarge {
		return fault.New(fault.TooLarge, "%v", err)
	}
	return fault.New(fault.InvalidRequest, "%v", err)
}

// CheckTenant refuses a document that says it is a tenant's, unless it is
// going to that tenant: it was sent to the wrong place. Tenant is "" for none.
func CheckTenant(document *ftsindex.Document, partition ftsindex.Partition, tenant string) error {
	for name, raw := range document.Fields {
		value := rawjson.Raw(raw)
		switch {
		case !policy.SameName(name, policy.TenantField) || !value.Given():
		case partition.IsShared():
			return fault.New(fault.ContextForbidden, "document %.200q has a %s, but every tenant would see it; store it in that tenant or leave the field out", document.ID, name)
		case tenant != "" && value.Plain() != tenant:
			return fault.New(fault.ContextForbidden, "document %.200q has a %s that is not this tenant's; correct it or leave it out", document.ID, name)
		}
	}
	return nil
}

// Upload stores all the documents of a JSON array or of JSON Lines, or none.
func (l *Library) Upload(ctx context.Context, partition ftsindex.Partition, tenant, collection string, body []byte) (int, error) {
	var documents []ftsindex.Document
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	for {
		start := decoder.InputOffset()
		var err error
		if next := decoder.PeekKind(); next == '[' && decoder.StackDepth() == 0 || next == ']' {
			_, err = decoder.ReadToken()
		} else {
			documents, err = l.appendDocument(documents, decoder, partition, tenant)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, locate(err, len(documents)+1, body, start)
		}
	}
	if len(documents) == 0 {
		return 0, fault.New(fault.InvalidRequest, "the body holds no document; send a JSON array or JSON Lines of {id, title, text}")
	}
	_, err := l.Upsert(ctx, partition, collection, documents)
	return len(documents), Public(err)
}

func (l *Library) appendDocument(documents []ftsindex.Document, decoder *jsontext.Decoder, partition ftsindex.Partition, tenant string) ([]ftsindex.Document, error) {
	value, err := decoder.ReadValue()
	if err != nil {
		return documents, err
	}
	document, err := ftsindex.ParseDocument(value, l.Zone)
	if err == nil {
		err = CheckTenant(&document, partition, tenant)
	}
	if err != nil {
		return documents, Public(err)
	}
	return append(documents, document), nil
}

// locate says which document, at or after an offset of the body, is at fault.
func locate(err error, number int, body []byte, offset int64) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		refusal = fault.New(fault.InvalidRequest, "%s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	start := len(body) - len(bytes.TrimLeft(body[offset:], ", \t\r\n"))
	line := 1 + bytes.Count(body[:start], []byte("\n"))
	refusal.Message = fmt.Sprintf("document %d, on line %d: %s; nothing was stored", number, line, refusal.Message)
	return refusal
}
