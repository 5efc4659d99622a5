package e2e

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ctxgate/ctxgate/e2e/harness"
)

// boundsSources is the module's Go source, tests or not, by the name of its folder.
func boundsSources(t *testing.T, tests bool) map[string]string {
	sources := map[string]string{}
	harness.Check(t, filepath.WalkDir(harness.Path(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == "bench" || entry.Name() == ".cache") {
			return filepath.SkipDir
		} else if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") != tests {
			return err
		}
		content, err := os.ReadFile(path)
		sources[filepath.Base(filepath.Dir(path))] += string(content)
		return err
	}))
	return sources
}

func boundsPage(t *testing.T, name string) string {
	page, err := os.ReadFile(harness.Path(t, "docs", name))
	harness.Check(t, err)
	return string(page)
}

func TestEveryTestThatTheSecurityPageNamesExists(t *testing.T) {
	t.Parallel()
	tests := fmt.Sprint(boundsSources(t, true))
	names := regexp.MustCompile("`((?:Test|Fuzz)\\w+)`").FindAllStringSubmatch(boundsPage(t, "security.md"), -1)
	if len(names) == 0 {
		t.Error("the page names no test")
	}
	for _, name := range names {
		if !strings.Contains(tests, "\nfunc "+name[1]+"(") {
			t.Errorf("there is no %s", name[1])
		}
	}
}

// boundsSpellings are the ways in which a page may write a constant expression, without commas.
func boundsSpellings(expression string) (spellings []string) {
	units := map[string]int64{"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " GiB": 1 << 30, " GB": 1e9}
	if strings.Contains(expression, "time.") {
		units = map[string]int64{" ms": 1, " seconds?": 1e3, " minutes?": 60e3, " hours?": 3600e3, " days?": 24 * 3600e3}
	}
	expression = strings.NewReplacer("Duration", "", "time.Millisecond", "1", "time.Second", "1000", "time.Minute", "60000", "time.Hour", "3600000").Replace(expression)
	evaluated, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
	if err != nil {
		return nil
	}
	value, _ := constant.Int64Val(evaluated.Value)
	for unit, size := range units {
		if value%size == 0 {
			spellings = append(spellings, fmt.Sprint(value/size, unit))
		}
	}
	return spellings
}

// A row of the page names its constants in a comment.
func TestTheLimitsPageAgreesWithTheCode(t *testing.T) {
	t.Parallel()
	sources, comment, checked := boundsSources(t, false), regexp.MustCompile(`<!--(.*?)-->`), 0
	for row := range strings.Lines(boundsPage(t, "limits.md")) {
		for _, names := range comment.FindAllStringSubmatch(row, -1) {
			for name := range strings.FieldsSeq(names[1]) {
				folder, identifier, _ := strings.Cut(name, ".")
				declared := regexp.MustCompile(`(?m)^(?:\t|const )` + identifier + ` += ([^/\n]+)`).FindStringSubmatch(sources[folder])
				if checked++; declared == nil {
					t.Errorf("there is no constant %s", name)
					continue
				}
				spellings := boundsSpellings(declared[1])
				if spellings == nil || !regexp.MustCompile(`\b(`+strings.Join(spellings, "|")+`)\b`).MatchString(strings.ReplaceAll(row, ",", "")) {
					t.Errorf("%s is %s, but the page says %s", name, declared[1], row)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the page names no constant")
	}
}
