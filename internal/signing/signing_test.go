package signing

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/ctxgate/ctxgate/internal/db"
	"github.com/ctxgate/ctxgate/internal/testdb"
	"github.com/ctxgate/ctxgate/provenance"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// open stands for one process on a database.
func open(t *testing.T, where db.Location) *Keys {
	return New(testdb.Open(t, where))
}

func sign(t *testing.T, k *Keys) (token, keyID string) {
	token = must(k.Sign(t.Context(), "receipt", map[string]int64{"n": 7340012345678901233}))
	keyID, _ = must(jws.Parse([]byte(token))).Signatures()[0].ProtectedHeaders().KeyID()
	return token, keyID
}

func TestPublishedKeysVerifyTokens(t *testing.T) {
	k := open(t, testdb.Location(t))
	token, _ := sign(t, k)
	must(k.Rotate(t.Context()))
	served := httptest.NewRecorder()
	k.ServeHTTP(served, httptest.NewRequest(http.MethodGet, Path, nil))
	set := must(jwk.Parse(served.Body.Bytes()))
	claims, err := jws.Verify([]byte(token), jws.WithKeySet(set))
	if string(claims) != `{"n":7340012345678901233}` || set.Len() != 2 || strings.Contains(served.Body.String(), `"d"`) {
		t.Errorf("got %s, %v from %s", claims, err, served.Body)
	}
}

func TestOnlyOurTokensOfTheTypeVerify(t *testing.T) {
	k := open(t, testdb.Location(t))
	token, _ := sign(t, k)
	foreign, _ := sign(t, open(t, testdb.Location(t)))
	parts := strings.Split(token, ".")
	for name, bad := range map[string]string{
		"another installation's": foreign, "empty": "", "unsigned": parts[0] + "." + parts[1] + ".",
		"altered": parts[0] + ".e30." + parts[2], "another type": must(k.Sign(t.Context(), "at+jwt", struct{}{})),
	} {
		if _, err := k.VerifyRecent(t.Context(), "receipt", bad, time.Hour); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	must(k.VerifyRecent(t.Context(), "receipt", token, time.Hour))
}

func TestProcessesAgreeOnTheFirstKey(t *testing.T) {
	where, ids := testdb.Location(t), make([]string, 8)
	processes := []*Keys{open(t, where), open(t, where)}
	var signers sync.WaitGroup
	for i := range ids {
		signers.Go(func() { _, ids[i] = sign(t, processes[i%2]) })
	}
	signers.Wait()
	if _, later := sign(t, open(t, where)); strings.Join(ids, "") != strings.Repeat(later, len(ids)) {
		t.Errorf("got %v, then %s", ids, later)
	}
}

func TestRotationReachesOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		where := testdb.SQLite(t)
		server, other, command := open(t, where), open(t, where), open(t, where)
		old, _ := sign(t, server)
		rotated := must(command.Rotate(t.Context()))
		time.Sleep(time.Second)
		if _, id := sign(t, server); id != rotated {
			t.Errorf("it signs with %s, want %s", id, rotated)
		}
		must(other.document(t.Context()))
		must(command.Rotate(t.Context()))
		newest, id := sign(t, command)
		if !bytes.Contains(must(other.document(t.Context())), []byte(id)) {
			t.Error("the key that signs is not published")
		}
		must(server.VerifyRecent(t.Context(), "receipt", newest, time.Hour)) // with no wait
		must(server.VerifyRecent(t.Context(), "receipt", old, time.Hour))

		time.Sleep(time.Hour)
		if _, err := server.VerifyRecent(t.Context(), "receipt", old, time.Hour); !errors.Is(err, ErrInvalid) {
			t.Errorf("a retired key still grants access: %v", err)
		}
	})
}

func TestAnOldKeyIsSucceededWithNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := open(t, testdb.SQLite(t))
		_, first := sign(t, k)
		time.Sleep(maxAge)
		_, during := sign(t, k)
		announced := must(k.document(t.Context()))
		time.Sleep(notice)
		_, second := sign(t, k)
		if during != first || second == first || !bytes.Contains(announced, []byte(second)) {
			t.Errorf("signed with %s, %s, %s; announced %s", first, during, second, announced)
		}
		time.Sleep(maxAge)
		sign(t, k)
		rotated := must(k.Rotate(t.Context())) // while a successor waits
		for range 2 {
			if _, id := sign(t, k); id != rotated {
				t.Errorf("it signs with %s, want %s", id, rotated)
			}
			time.Sleep(notice)
		}
	})
}

func TestPrivateKeysAreSealedAndErased(t *testing.T) {
	k := open(t, testdb.Location(t))
	sign(t, k)
	must(0, k.db.Write(t.Context(), "secrets", func(tx *db.Tx) error {
		_, err := tx.Exec(`UPDATE secrets SET value = $1`, make([]byte, 32))
		return err
	}))
	stranger := New(k.db)
	if _, err := stranger.Sign(t.Context(), "receipt", struct{}{}); err == nil {
		t.Fatal("the key opened without the sealing key")
	}
	must(stranger.Rotate(t.Context())) // the remedy that the error names
	var kept int
	must(0, k.db.Read(t.Context()).QueryRow(`SELECT COUNT(*) FROM signing_keys WHERE private <> ''`).Scan(&kept))
	if sign(t, stranger); kept != 1 {
		t.Errorf("%d private keys are kept", kept)
	}
}

func TestARetiredKeyVerifiesReceiptsAndNoLibraryTakesItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := open(t, testdb.SQLite(t))
		verifies := func(token string) bool {
			_, err := jws.Verify([]byte(token), jws.WithKeySet(must(jwk.Parse(must(k.document(t.Context()))))))
			return err == nil
		}
		old, _ := sign(t, k)
		block := &provenance.Block{ContextID: "task"}
		block.Receipt = must(provenance.Sign(t.Context(), k, block, must(provenance.Digest([]byte(`{}`))), []byte(`{"content":[]}`)))
		answer := `{"content":[],"_meta":{"context_provenance":` + string(must(json.Marshal(block))) + `}}`
		must(k.Rotate(t.Context()))
		if time.Sleep(tokenGrace); !verifies(old) {
			t.Error("the key went while its tokens lived")
		}
		time.Sleep(time.Second)
		if fresh, _ := sign(t, k); verifies(old) || !verifies(fresh) {
			t.Error("exactly the new key's tokens should verify")
		}
		if _, err := provenance.Verify([]byte(answer), must(k.document(t.Context()))); err != nil {
			t.Errorf("the old receipt: %v", err)
		}
	})
}
