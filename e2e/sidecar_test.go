package e2e

import (
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func TestSidecarEnforcesContextFromOneLine(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Legacy)
	up.Echo("report", `{"type":"object","properties":{"tenant_id":{"type":"string"},"fiscal_year":{"type":"integer"}}}`)
	g := harness.Start(t, "", harness.File("skills.yaml", doorSkills),
		harness.Args("sidecar", "--to", up.URL, "--skills", "skills.yaml", "--context", "tenant_id=acme", "--listen", "{$PORT}"))
	g.AwaitLog("MCP is served at " + g.URL + "/mcp")
	eachDoor(t, func(t *testing.T, d door) {
		d.call(g.For(t), "report", `{"fiscal_year":2024}`, "").echoed(t, `{"tenant_id":"acme","fiscal_year":2024}`).
			Provenance.Want(t, `{"fields":{"tenant_id":{"source":"config"}}}`)
		d.call(g.For(t), "report", `{}`, "").refused(t, 400, `{"missing_fields":["fiscal_year"]}`)
		d.call(g.For(t), "report", `{"fiscal_year":2024}`, `{"tenant_id":"globex"}`).refused(t, 403, `{"error":"context_forbidden"}`)
	})
	for remedy, args := range map[string][]string{
		"loopback":    {"--to", up.URL, "--listen", "0.0.0.0:{$PORT}"},
		"FIELD=VALUE": {"--to", up.URL, "--context", "tenant_id", "--listen", "{$PORT}"},
		`"to"`:        {"--listen", "{$PORT}"},
	} {
		out, err := g.Run(append([]string{"sidecar"}, args...)...)
		if harness.Contains(t, out, remedy); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}

func TestSidecarNeedsNoSkillsAndLetsCallersNameTheirTenant(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Modern)
	up.Echo("find", `{"type":"object","properties":{"tenant_id":{"type":"string"}},"required":["tenant_id"]}`)
	g := harness.Start(t, "", harness.Args("sidecar", "--to", up.URL, "--listen", "127.0.0.1:{$PORT}"))
	doorSkill.call(g.Caller, "find", `{}`, `{"tenant_id":"acme"}`).echoed(t, `{"tenant_id":"acme"}`)
	doorSkill.call(g.Caller, "find", `{}`, "").refused(t, 400, `{"missing_fields":["tenant_id"]}`)

	_, dataDir, _ := strings.Cut(g.AwaitLog("ctxgate trace --data-dir"), "--data-dir ")
	harness.Eventually(t, "the calls, by the command that the sidecar printed", func() bool {
		out, _ := g.Run("trace", "--data-dir", strings.Trim(dataDir, "\"\n"))
		return strings.Contains(out, "find")
	})
}
