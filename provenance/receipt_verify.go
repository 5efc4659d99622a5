package provenance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// The ways in which an answer fails Verify.
var (
	ErrNoReceipt        = errors.New("the answer carries no receipt in its " + BlockKey)
	ErrSignature        = errors.New("the receipt is not signed by any of these keys")
	ErrContextChanged   = errors.New("the context differs from the one that was signed")
	ErrResultChanged    = errors.New("the result differs from the one that was signed")
	ErrArgumentsChanged = errors.New("the arguments differ from those that were signed")
)

// Verify checks that an answer is the one that a gateway signed, given the
// gateway's whole jwks.json. The answer is a REST answer, an MCP result, or a
// JSON-RPC response that holds one. It does no I/O, and receipts do not expire.
//
// The arguments are not in the answer: see [Receipt.CheckArguments].
func Verify(answer, jwks []byte) (*Receipt, error) {
	root, err := parse(answer)
	if err != nil {
		return nil, fmt.Errorf("the answer is not JSON: %w", err)
	}
	held := takeApart(root)
	token := take(held.block, receiptKey).Text()
	if token == "" {
		return nil, ErrNoReceipt
	}
	receipt, err := open(token, jwks)
	switch {
	case err != nil:
		return nil, err
	case !same(held.block, receipt.Context) || !same(held.used, receipt.Used) || !same(held.id, held.block.Get("context_id").Bytes()):
		return nil, ErrContextChanged
	case resultDigest(held.result) != receipt.Result:
		return nil, ErrResultChanged
	}
	return receipt, nil
}

// CheckArguments checks that the call was made with these arguments.
func (r *Receipt) CheckArguments(arguments []byte) error {
	sum, err := Digest(arguments)
	if err != nil {
		return fmt.Errorf("the arguments are not JSON: %w", err)
	} else if sum != r.Arguments {
		return ErrArgumentsChanged
	}
	return nil
}

// parts is an answer taken apart. Whatever is in none of the others is in result.
type parts struct{ block, used, id, result *rawjson.Node }

func takeApart(answer *rawjson.Node) (p parts) {
	if len(answer.Members()) == 3 && answer.Get("jsonrpc") != nil && answer.Get("id") != nil {
		answer = answer.Get("result")
	}
	if sole(answer, "_meta").Get(BlockKey) == nil {
		return takeApartREST(answer)
	}
	p.block, p.used = takeProvenance(answer.Get("_meta"))
	p.id, p.result = p.block.Get("context_id"), answer
	return p
}

func takeApartREST(answer *rawjson.Node) (p parts) {
	p.block, p.used = takeProvenance(answer)
	p.id, p.result = take(answer, "context_id"), answer
	take(answer, "route") // says how the skill was chosen, before the call
	if len(answer.Members()) == 1 && answer.Get("result") != nil {
		p.result = answer.Get("result")
	}
	return p
}

func same(held *rawjson.Node, signed []byte) bool {
	return digest(held) == digest(rawjson.Raw(signed))
}

// parseKeys reads a key set with the gateway's retired keys, which it lists
// apart so that they verify no token.
func parseKeys(jwks []byte) (jwk.Set, error) {
	if set, _ := rawjson.Parse(jwks, 2); set.Get("retired_keys") != nil { // jwk.Parse reports what is not JSON
		jwks = set.Set("keys", rawjson.Array(slices.Concat(set.Get("keys").Items(), set.Get("retired_keys").Items())...)).Bytes()
	}
	return jwk.Parse(jwks, jwk.WithStrictKeySetParsing(false))
}

// open checks a receipt's signature and type, and reads it.
func open(token string, jwks []byte) (*Receipt, error) {
	keys, err := parseKeys(jwks)
	if err != nil {
		return nil, fmt.Errorf("the keys are not a JSON Web Key Set: %w", err)
	}
	message, err := jws.ParseString(token, jws.WithCompact())
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a JWS", ErrSignature)
	}
	header := message.Signatures()[0].ProtectedHeaders()
	id, _ := header.KeyID()
	key, known := keys.LookupKeyID(id)
	if typ, _ := header.Type(); typ != ReceiptType {
		return nil, fmt.Errorf("%w: it is a token of another type", ErrSignature)
	} else if !known {
		return nil, fmt.Errorf("%w: none has the id %.100q", ErrSignature, id)
	}
	payload, err := jws.Verify([]byte(token), jws.WithCompact(), jws.WithKey(jwa.ES256(), key))
	if err != nil {
		return nil, ErrSignature
	}
	receipt := new(Receipt)
	if err := json.Unmarshal(payload, receipt); err != nil {
		return nil, fmt.Errorf("read the receipt: %w", err)
	}
	return receipt, nil
}
