package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

func metricsScrape(t *testing.T, g *harness.Gateway) string {
	t.Helper()
	return string(harness.NewCaller(t, "http://127.0.0.1:"+strconv.Itoa(g.AdminPort)).Get("/metrics").Want(200, "").Body)
}

func TestMetricsCountAcrossAReloadAndHoldNothingThatACallerChose(t *testing.T) {
	t.Parallel()
	g, up := ledgerGateway(t, "")
	ann := g.As("chosen-tenant", "chosen-user").ContextID("chosen-id")
	ledgerReport(ann).Want(200, "")
	harness.Check(t, g.Reconfigure(ledgerBlock(up)+"mode adaptive"))
	ledgerReport(ann).Want(200, "")
	ann.Post("/mcp/tools/report", `{}`).Want(400, "")
	ann.Post("/mcp/tools/chosen-tool", `{}`).Want(404, "")
	ann.MCP(harness.Modern).Call("chosen/method", `{}`)
	ann.MCP(harness.Modern).Call("resources/read", `{"uri":"file:///chosen"}`)
	ledgerReport(g.Caller).Want(401, "")

	const report = `gen_ai_prompt_name="",gen_ai_tool_name="report",mcp_method_name="tools/call"`
	page := metricsScrape(t, g)
	harness.Contains(t, page,
		`mcp_server_operation_duration_seconds_count{error_type="",`+report+`} 2`,
		`mcp_server_operation_duration_seconds_count{error_type="context_validation_failed",`+report+`} 1`,
		`mcp_client_operation_duration_seconds_count{error_type="",`+report+`,upstream="shop"} 2`,
		`ctxgate_refusals_total{code="context_validation_failed"} 1`, `ctxgate_refusals_total{code="unauthenticated"} 1`,
		`ctxgate_upstream_up{upstream="shop"} 1`)
	for line := range strings.Lines(page) {
		if strings.Contains(line, "chosen") {
			t.Fatalf("a caller's text became a label: %s", line)
		}
	}
}

func TestMetricsShowAnUpstreamThatIsDown(t *testing.T) {
	t.Parallel()
	broken := harness.NewService(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	g := harness.Start(t, harness.Open+"upstream shop mcp "+broken.URL)
	harness.Eventually(t, "the gauge", func() bool { return strings.Contains(metricsScrape(t, g), `ctxgate_upstream_up{upstream="shop"} 0`) })
}
