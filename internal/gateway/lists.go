package gateway

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ctxgate/ctxgate/internal/catalog"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
)

// pageBytes is the size at which a list goes on in another page. Some clients
// read only the first, so it is as large as they accept.
const pageBytes = 3 << 20

const cursorPurpose = "cursor"

var errBadCursor = mcp.Errorf(mcp.CodeInvalidParams, "the cursor is not valid; list again from the start")

const capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`

// Version is the version of the module, as its build recorded it.
var Version = func() string {
	const module = "github.com/ctxgate/ctxgate"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, part := range append(build.Deps, &build.Main) {
			if part.Path == module && part.Version != "" {
				return part.Version
			}
		}
	}
	return "(devel)"
}()

// discover declares every capability, since an upstream that has it may come up later.
func (f *flight) discover(ctx context.Context) (*rawjson.Node, error) {
	about := f.Catalog.View(f).About(ctx)
	abilities := rawjson.Raw([]byte(capabilities))
	if about.Tasks {
		abilities.Child("extensions").Child(mcp.TasksExtension)
	}
	result := rawjson.Object().Set("supportedVersions", rawjson.From(mcp.Revisions)).Set("capabilities", abilities)
	if len(about.Instructions) > 0 {
		result.Set("instructions", rawjson.String(strings.Join(about.Instructions, "\n\n")))
	}
	result.Child("_meta").Child(mcp.MetaServerInfo).Set("name", rawjson.String("ctxgate")).Set("version", rawjson.String(Version))
	return result, nil
}

// list answers with a page of the caller's skills. Item gives nil to leave one out.
func (f *flight) list(ctx context.Context, list catalog.List, item func(*catalog.Skill) jsontext.Value) (*rawjson.Node, error) {
	var after string
	if cursor := f.call.Params.Get("cursor"); cursor.Given() && !f.unseal(cursorPurpose+list.Method, cursor.Text(), &after) {
		return nil, errBadCursor
	}
	skills, err := f.Catalog.View(f).List(ctx, list.Kind)
	if err != nil {
		return nil, err
	}
	nodes, items := make([]rawjson.Node, len(skills)), make([]*rawjson.Node, 0, len(skills)) // no allocation for each of thousands
	size, next := 0, (*rawjson.Node)(nil)
	for i, s := range skills {
		if s.Name <= after {
			continue
		}
		listed := item(s)
		if listed == nil {
			continue
		}
		if size += len(listed) + len(","); size > pageBytes && len(items) > 0 {
			next = f.sealed(cursorPurpose+list.Method, after)
			break
		}
		nodes[i] = *rawjson.Raw(listed)
		items, after = append(items, &nodes[i]), s.Name
	}
	return rawjson.Object().Set(list.Member, rawjson.Array(items...)).Set("nextCursor", next), nil
}

func (f *flight) listTools(ctx context.Context) (*rawjson.Node, error) {
	var ids []string
	if f.call.Params.Get("tool_ids").Decode(&ids) != nil {
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "tool_ids must be a list of tool names")
	}
	slices.Sort(ids)
	return f.list(ctx, catalog.Tools, func(s *catalog.Skill) jsontext.Value {
		_, wanted := slices.BinarySearch(ids, s.Name)
		if wanted || len(ids) == 0 && (!f.Config.ToolSearch || isToolSearch(s)) {
			return s.Listed(f.call.Credential)
		}
		return nil
	})
}

func (f *flight) listPrompts(ctx context.Context) (*rawjson.Node, error) {
	return f.list(ctx, catalog.Prompts, func(s *catalog.Skill) jsontext.Value { return s.Listed(f.call.Credential) })
}

func (f *flight) listTemplates(ctx context.Context) (*rawjson.Node, error) {
	return f.list(ctx, catalog.Templates, func(s *catalog.Skill) jsontext.Value {
		template, ok := f.templateOf(ctx, s)
		if !ok {
			return nil
		}
		return rawjson.Raw(s.Listed(f.call.Credential)).Set(catalog.Templates.Key, rawjson.String(template)).Bytes()
	})
}
