//go:build install

package install

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/ctxgate/ctxgate/e2e/harness"
	"github.com/ctxgate/ctxgate/internal/testdb"
)

func TestDockerFilesOutsideAContainer(t *testing.T) {
	t.Parallel()
	i := buildImage(t)
	t.Run("image", i.testAlone)
	t.Run("compose sidecar", i.testComposeSidecar)
	t.Run("compose replicas", i.testComposeReplicas)
	t.Run("kubernetes sidecar", i.testKubernetesSidecar)
}

func (i *image) testAlone(t *testing.T) {
	c := i.newContainer(t)
	server := c.start(nil, nil)
	wantDriver(t, c.root+i.entrypoint[0], cgoDriver)
	wantLicences(t, c.root+i.entrypoint[0], c.root+"/usr/share/doc/ctxgate/THIRD-PARTY-LICENSES")
	wantOneListener(t, server)
	c.caller().Post("/mcp/tools/search_documents", `{"query":"lamp"}`).Want(401, "")
	acme := c.caller().Bearer(c.key("acme"))
	upload(acme)
	only(t, c.root+"/data/caddy/ctxgate/ctxgate.db")
	c.run(i.entrypoint[0], "reload", "--force")
	harness.Check(t, server.Restart())
	search(acme)

	refused(t, c.command(i.entrypoint[0], "health", "http://127.0.0.1:8080/elsewhere"), "404")
	harness.Check(t, server.Stop())
	refused(t, c.command(i.health...), "connection refused")
}

// compose has Docker Compose check a file and resolve it, and gives its
// services. Each variable must be one that the file requires.
func compose(t *testing.T, file string, variables ...string) map[string]harness.JSON {
	args := []string{"--file", file, "--env-file", "/dev/null", "config", "--format", "json"}
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		refused(t, command(harness.Path(t, "docker"), slices.Concat(variables, []string{name + "="}), "docker-compose", args...), name)
	}
	services := harness.JSON(output(t, command(harness.Path(t, "docker"), variables, "docker-compose", args...))).Get("services").Members()
	for _, service := range services {
		for _, port := range service.Get("ports").Items() {
			port.Want(t, `{"host_ip":"127.0.0.1"}`)
		}
		if build := service.Get("build"); build != "" {
			build.Want(t, fmt.Sprintf(`{"context":%q,"dockerfile":"docker/Dockerfile"}`, harness.Path(t)))
		}
	}
	return services
}

func mounts(t *testing.T, service harness.JSON) map[string]string {
	files := map[string]string{}
	for _, volume := range service.Get("volumes").Items() {
		if volume.Get("type").Text() == "bind" {
			files[volume.Get("target").Text()] = read(t, volume.Get("source").Text())
		}
	}
	return files
}

func (c container) up(service harness.JSON) {
	c.t.Helper()
	for name, value := range service.Get("environment").Members() {
		c.sandbox.env = append(c.sandbox.env, name+"="+value.Text())
	}
	c.start(texts(service.Get("command")), mounts(c.t, service))
}

// agent calls the gateway at the URL that the agent's container is given.
func (c container) agent(endpoint string) harness.Caller {
	return harness.NewCaller(c.t, strings.TrimSuffix(c.move(endpoint), "/mcp"))
}

func (i *image) testComposeSidecar(t *testing.T) {
	services := compose(t, "compose.sidecar.yaml", "TOOLS_URL="+newTools(t).URL, "TENANT=acme", "AGENT_IMAGE=agent")
	services["gateway"].Want(t, `{"ports":null,"network_mode":null}`)
	services["agent"].Want(t, `{"network_mode":"service:gateway"}`)
	c := i.newContainer(t)
	harness.Contains(t, string(services["gateway"].Get("command")), "--listen=127.0.0.1:")
	c.up(services["gateway"])
	mainJob(c.agent(services["agent"].Get("environment.MCP_URL").Text()))
}

func (i *image) testKubernetesSidecar(t *testing.T) {
	var manifest any
	harness.Check(t, yaml.Unmarshal([]byte(read(t, harness.Path(t, "docker/kubernetes.sidecar.yaml"))), &manifest))
	pod := harness.Marshal(manifest).Get("spec.template.spec")
	sidecar := pod.Get("initContainers.0")
	harness.Contains(t, string(sidecar.Get("args")), "--listen=127.0.0.1:")
	c := i.newContainer(t)
	c.moves = append(c.moves, "http://tools:9000", newTools(t).URL)
	wantOneListener(t, c.start(texts(sidecar.Get("args")), nil))
	for _, probe := range []string{"startupProbe", "livenessProbe"} {
		c.run(texts(sidecar.Get(probe + ".exec.command"))...)
	}
	mainJob(c.agent(pod.Get("containers.0.env.0.value").Text()))
}

func (i *image) testComposeReplicas(t *testing.T) {
	const password = "p@ss/w:rd#%"
	services := compose(t, "compose.replicas.yaml", "TOOLS_URL="+newTools(t).URL, "POSTGRES_PASSWORD="+password)
	jaeger, collector := i.startJaeger(t, services["jaeger"])
	network := []string{"postgres:5432", startPostgres(t, services["postgres"]), "jaeger:4318", collector}
	replicas := map[string]container{}
	for name := range services["balancer"].Get("depends_on").Members() {
		replicas[name] = i.newContainer(t)
		network = append(network, name+":8080", replicas[name].address())
	}
	for name, replica := range replicas {
		replica.moves = append(replica.moves, network...)
		replica.sandbox.env = append(replica.sandbox.env, "OTEL_BSP_SCHEDULE_DELAY=50")
		replica.up(services[name])
	}
	balancer := i.newContainer(t)
	balancer.moves = append(balancer.moves, network...)
	balancer.up(services["balancer"])

	key := replicas["gateway-1"].key("acme")
	balancer.caller().Post("/mcp/tools/find", `{}`).Want(401, "")
	mainJob(balancer.caller().Bearer(key))
	for _, replica := range replicas {
		search(replica.caller().Bearer(key))
	}
	trace := balancer.caller().Bearer(key).Post("/mcp/tools/find", `{}`).Get("context_provenance.trace_id").Text()
	harness.Eventually(t, "the trace in Jaeger", func() bool { return jaeger.Get("/api/traces/"+trace).Status == 200 })
}

// startJaeger runs the Jaeger on PATH as the service says, and returns a caller of its API and its collector's address.
func (i *image) startJaeger(t *testing.T, service harness.JSON) (harness.Caller, string) {
	s, collector := newSandbox(t, "/etc/"), fmt.Sprint("127.0.0.1:", freePort(t))
	s.user = i.user
	s.moves = append(s.moves, "0.0.0.0:16686", s.address(), "0.0.0.0:4318", collector, ":16685", fmt.Sprint(":", freePort(t)))
	for path, content := range mounts(t, service) {
		s.write(path, content)
	}
	run(t, "sh", "-c", `install "$(command -v jaeger)" "$0"`, s.root+"/etc/jaeger/jaeger")
	server := s.start(append([]string{"/etc/jaeger/jaeger"}, texts(service.Get("command"))...)...)
	harness.Eventually(t, "Jaeger", func() bool { return strings.Contains(server.Logs(), "Everything is ready") })
	return s.caller(), collector
}

// startPostgres makes a cluster as the service's image would: with the user, a
// database of the same name, and a password asked for. It returns the address.
func startPostgres(t *testing.T, service harness.JSON) string {
	server := testdb.StartServer(t)
	user, password := service.Get("environment.POSTGRES_USER").Text(), service.Get("environment.POSTGRES_PASSWORD").Text()
	testdb.Exec(t, server.URL, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, password))
	testdb.Exec(t, server.URL, fmt.Sprintf("CREATE DATABASE %s OWNER %[1]s", user))
	testdb.Exec(t, server.URL, `DO $$ BEGIN EXECUTE format('COPY (SELECT %L) TO %L', 'host all all all scram-sha-256', current_setting('hba_file')); END $$`)
	testdb.Exec(t, server.URL, "SELECT pg_reload_conf()")
	address, err := url.Parse(server.URL)
	harness.Check(t, err)
	return address.Host
}
