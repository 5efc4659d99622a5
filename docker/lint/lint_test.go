// Package lint checks the Dockerfile and the Kubernetes manifest with BuildKit's
// and Kubernetes' own code. It is a module of its own, to keep them out of the gateway's.
package lint

import (
	"bytes"
	"os"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	apps "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBuildKitAcceptsTheDockerfile(t *testing.T) {
	source, err := os.ReadFile("../Dockerfile")
	check(t, err)
	parsed, err := parser.Parse(bytes.NewReader(source))
	check(t, err)
	for _, warning := range parsed.Warnings {
		t.Error(warning.Short)
	}
	warn := func(rule, _, _, message string, _ []parser.Range) { t.Errorf("%s: %s", rule, message) }
	stages, _, err := instructions.Parse(parsed.AST, linter.New(&linter.Config{Warn: warn}))
	check(t, err)
	for _, stage := range stages {
		for _, command := range stage.Commands {
			if run, ok := command.(*instructions.RunCommand); ok { // mounts are parsed only as they are expanded
				check(t, run.Expand(func(word string) (string, error) { return word, nil }))
			}
		}
	}
}

func TestTheManifestIsStrictlyAStatefulSet(t *testing.T) {
	source, err := os.ReadFile("../kubernetes.sidecar.yaml")
	check(t, err)
	scheme := runtime.NewScheme()
	check(t, apps.AddToScheme(scheme))
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode(source, nil, nil)
	check(t, err)
	set := object.(*apps.StatefulSet).Spec
	volumes := map[string]bool{}
	for _, volume := range set.Template.Spec.Volumes {
		volumes[volume.Name] = true
	}
	for _, claim := range set.VolumeClaimTemplates {
		volumes[claim.Name] = true
	}
	for _, mount := range set.Template.Spec.InitContainers[0].VolumeMounts {
		if !volumes[mount.Name] {
			t.Errorf("there is no volume %s", mount.Name)
		}
	}
	if set.Template.Spec.HostNetwork {
		t.Error("the host's other processes share the sidecar's loopback")
	}
}
