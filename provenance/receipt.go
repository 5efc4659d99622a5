package provenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// ReceiptType is the typ header of a receipt.
const ReceiptType = "ctxgate-receipt+jwt"

// receiptKey is the receipt's name in a Block.
const receiptKey = "receipt"

// Receipt is what a receipt's JWS says of one call.
type Receipt struct {
	IssuedAt int64 `json:"iat"`
	// Context is the answer's Block without its receipt, and Used its context_used.
	Context jsontext.Value `json:"context"`
	Used    jsontext.Value `json:"context_used,omitzero"`
	// Arguments is the Digest of the arguments as the caller sent them.
	Arguments string `json:"arguments_sha256"`
	// Result is the Digest of the result without its provenance.
	Result string `json:"result_sha256"`
}

// Signer makes a compact JWS of claims, with ES256 and the given typ header.
type Signer interface {
	Sign(ctx context.Context, typ string, claims any) (string, error)
}

// Sign makes the receipt for block, which must not change afterwards except to
// take it. The arguments are a Digest. The result is as the caller will hold
// it, with or without the block in its _meta.
func Sign(ctx context.Context, signer Signer, block *Block, arguments string, result []byte) (string, error) {
	signed, err := parse(result)
	if err != nil {
		return "", fmt.Errorf("sign a receipt: %w", err)
	}
	takeProvenance(signed.Get("_meta"))
	unsigned := rawjson.Raw(block.JSON())
	unsigned.Delete(receiptKey)
	return signer.Sign(ctx, ReceiptType, Receipt{
		IssuedAt: time.Now().Unix(), Context: unsigned.Bytes(), Used: block.Used(), Arguments: arguments, Result: resultDigest(signed),
	})
}

// implied holds the members of a result that mean the same when absent, and
// that doors and client libraries therefore add and drop.
var implied = map[string]string{"resultType": `"complete"`, "isError": "false", "ttlMs": "0", "cacheScope": `"private"`, "_meta": "{}"}

// relatedTask names the task that a result was fetched from, which is not known when it is signed.
const relatedTask = "io.modelcontextprotocol/related-task"

func resultDigest(result *rawjson.Node) string {
	take(sole(result, "_meta"), relatedTask)
	for name, value := range implied {
		if rawjson.Equal(sole(result, name), rawjson.Raw([]byte(value))) {
			result.Delete(name)
		}
	}
	return digest(result)
}

func takeProvenance(object *rawjson.Node) (block, used *rawjson.Node) {
	return take(object, BlockKey), take(object, UsedKey)
}

// sole finds a member unless its name occurs twice. Readers differ on which of
// two counts, so neither may be left out of a digest.
func sole(object *rawjson.Node, name string) *rawjson.Node {
	members := object.Members()
	named := func(m rawjson.Member) bool { return m.Name == name }
	if at := slices.IndexFunc(members, named); at >= 0 && !slices.ContainsFunc(members[at+1:], named) {
		return members[at].Value
	}
	return nil
}

func take(object *rawjson.Node, name string) *rawjson.Node {
	if sole(object, name) == nil {
		return nil
	}
	return object.Take(name)
}
