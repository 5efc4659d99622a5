//go:build postgres

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/e2e/harness/process"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestGatewaysShareADatabaseOnlyIfTheyIdentifyCallersAlike(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	beside := func(auth, dir, url string) harness.Option {
		return harness.Site("ctxgate {\n" + auth + "path /other\ndata_dir " + dir + "\nstore postgres " + url + "\n}")
	}
	for want, second := range map[string]harness.Option{
		"its own database or schema": beside(harness.Open, "other", url),
		"different stores":           beside(harness.Tenants, "data", url+"&application_name=other"),
	} {
		out, _ := harness.Prepare(t, harness.Tenants, harness.Postgres(url), second).Run("validate", "--config", "Caddyfile")
		harness.Contains(t, out, want)
	}
	out, _ := harness.Prepare(t, harness.Tenants, harness.Postgres(url), beside(harness.Open, "other", url+"&application_name=other")).Run("run", "--config", "Caddyfile")
	harness.Contains(t, out, "its own database or schema")

	a := harness.Start(t, harness.Tenants, harness.Postgres(url), beside(harness.Tenants, "data", url))
	b := a.Replica()
	for _, path := range []string{"/mcp", "/other"} {
		id := a.As("acme", "ann").Post(path, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`).Header.Get("Mcp-Session-Id")
		replicaSession(b, id).Post(path, `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Want(http.StatusOK, `{"result":{}}`)
	}
}

func TestAReplicaRefusesADataDirThatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	old := harness.Start(t, harness.Open, harness.SQLite(), harness.Skills(jwtSkills))
	old.Upload("notes", `[{"id":"d1","text":"x"}]`)
	harness.Contains(t, fmt.Sprint(old.Reconfigure(harness.Open+"store postgres "+url)), "ctxgate migrate")
	jwtCall(old.Caller, "").found(t, "d1")

	first := harness.Start(t, harness.Open, harness.Postgres(url))
	out, _ := harness.Prepare(t, harness.Open+"data_dir "+filepath.Join(first.Dir, "data"), harness.Postgres(url)).Run("run", "--config", "Caddyfile")
	harness.Contains(t, out, "another replica is using", "its own data_dir")
}

func TestAReplicaTakesTheAddressThatItIsGiven(t *testing.T) {
	t.Parallel()
	port, err := process.FreePort()
	harness.Check(t, err)
	address := fmt.Sprint("127.0.0.1:", port)
	block := harness.Tenants + "replica_address {env.PEERS} localhost:"
	a := harness.Start(t, block, harness.Postgres(testdb.Postgres(t)), harness.Env("PEERS="+address))
	a.AwaitLog("joined the replicas", strings.Replace(address, "127.0.0.1", "localhost", 1))
	b := a.Replica(harness.Env("PEERS=127.0.0.1:"))
	id := replicaOpen(a)
	harness.Check(t, a.Reconfigure(block+"\nmax_body 1KiB"))
	large := `{"pad":"` + strings.Repeat("x", 2000) + `"}`
	replicaSession(b, id).Call("ping", large).Want(http.StatusRequestEntityTooLarge, "") // a's limit
	harness.Contains(t, fmt.Sprint(a.Reconfigure(harness.Tenants+"replica_address 7946")), "replica_address", "HOST:PORT")
	replicaSession(b, id).Call("ping", large).Want(http.StatusRequestEntityTooLarge, "")

	harness.Check(t, a.Reconfigure(block+"\nmax_body 1KiB"))
	a.Kill()
	harness.Check(t, a.Start())
	replicaSession(b, id).Call("ping", large).Want(http.StatusOK, "") // the new process there does not hold it
}
