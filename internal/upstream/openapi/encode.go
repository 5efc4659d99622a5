package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ctxgate/ctxgate/internal/fault"
	"github.com/ctxgate/ctxgate/internal/mcp"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/upstream/httptool"
	"github.com/ctxgate/ctxgate/internal/web"
)

// writeBody sets a request's body and its Content-Type, if it has one.
func (t *tool) writeBody(out *httptool.Outgoing, call *upstream.Request) (err error) {
	value, contentType := t.bodyValue(call), t.body.contentType
	if value == nil || !value.Given() && t.body.kind != jsonBody {
		return nil
	}
	if err := httptool.CheckBody(t.method, value); err != nil {
		return err
	}
	switch t.body.kind {
	case jsonBody:
		out.Body = value.Bytes()
	case textBody:
		out.Body, contentType = []byte(value.Plain()), concrete(contentType, "text/plain")
	case binaryBody:
		var content file
		content, err = readFile(string(inBody), value)
		out.Body, contentType = content.data, concrete(contentType, content.mediaType)
	default:
		out.Body, contentType, err = t.writeForm(value)
	}
	out.Header.Set("Content-Type", contentType)
	return err
}

// concrete is the declared type, unless that is a range such as image/*.
func concrete(declared, given string) string {
	if declared == "" || strings.Contains(declared, "*") {
		return cmp.Or(given, httptool.Binary)
	}
	return declared
}

// bodyValue gathers the body from the arguments. It is nil for none.
func (t *tool) bodyValue(call *upstream.Request) *rawjson.Node {
	value := t.arguments(call.Params.Get("arguments"), inBody)
	if !t.body.whole {
		var members []rawjson.Member
		for _, f := range t.body.fields {
			if given := value.Get(f.name); given != nil {
				members = append(members, rawjson.Member{Name: f.name, Value: given})
			}
		}
		if len(members) == 0 && !t.body.required && !t.body.takesContext {
			return nil
		}
		value = objectOf(members)
	}
	if value == nil && t.body.takesContext {
		value = rawjson.Object()
	}
	if value.IsObject() {
		value.DeleteFunc(func(m rawjson.Member) bool { return httptool.IsContextName(m.Name) })
		if t.body.takesContext {
			value.Set(mcp.MetaEnhanced, call.Params.At("_meta", mcp.MetaEnhanced))
		}
	}
	return value
}

func (t *tool) writeForm(value *rawjson.Node) (data []byte, contentType string, err error) {
	if !value.IsObject() {
		return nil, "", fault.New(fault.InvalidRequest, "the argument body is sent as a form: give it an object")
	}
	if err := httptool.CheckSize(value); err != nil {
		return nil, "", err
	}
	value.DeleteFunc(func(m rawjson.Member) bool { return t.fixed.Shadows(m.Name) })
	fields, err := t.formFields(value)
	if err != nil {
		return nil, "", err
	}
	if t.body.kind == multipartBody {
		return writeMultipart(fields, value)
	}
	form, err := spell(fields, value, t.params[inQuery]...)
	if err == nil {
		err = httptool.CheckMethod(t.method, form.pairs)
	}
	if err != nil {
		return nil, "", err
	}
	return []byte(httptool.Encode(t.fixed.Without(form.pairs), "&")), t.body.contentType, nil
}

// formFields adds a field for each key that the spec allows without naming it.
func (t *tool) formFields(value *rawjson.Node) ([]field, error) {
	var taken httptool.Names
	declared := map[string]bool{}
	for _, f := range t.params[inQuery] {
		taken.Add(f.name)
	}
	for _, f := range t.body.fields {
		taken.Add(f.name)
		declared[f.name] = true
	}
	fields := slices.Clip(t.body.fields)
	for _, member := range value.Members() {
		if declared[member.Name] {
			continue
		} else if taken.Shadows(member.Name) {
			return nil, shadowed(member.Name)
		}
		fields = append(fields, field{name: member.Name, style: styleForm, explode: true, escape: httptool.Escape, objectsAsJSON: true})
	}
	return fields, nil
}

func writeMultipart(fields []field, form *rawjson.Node) (data []byte, contentType string, err error) {
	var buffer bytes.Buffer
	writer, values := multipart.NewWriter(&buffer), byName(form)
	for _, f := range fields {
		f.escape = verbatim
		items := []*rawjson.Node{values[f.name]}
		if items[0].Kind() == '[' && (f.file || f.explode && !f.asJSON) {
			items = items[0].Items()
		}
		for _, item := range items {
			if err := writePart(writer, f, item); err != nil {
				return nil, "", err
			}
		}
	}
	err = writer.Close()
	return buffer.Bytes(), writer.FormDataContentType(), err
}

var quotable = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", "%0D", "\n", "%0A")

func writePart(writer *multipart.Writer, f field, value *rawjson.Node) error {
	if !value.Given() {
		return nil
	}
	disposition, header := fmt.Sprintf(`form-data; name="%s"`, quotable.Replace(f.name)), textproto.MIMEHeader{}
	data := []byte(f.joined(value))
	switch {
	case f.file && value.Kind() == '"':
		content, err := readFile(f.name, value)
		if err != nil {
			return err
		}
		data = content.data
		disposition += fmt.Sprintf(`; filename="%s"`, quotable.Replace(cmp.Or(content.name, f.name)))
		header.Set("Content-Type", cmp.Or(content.mediaType, concrete(f.contentType, "")))
	case f.contentType != "":
		header.Set("Content-Type", concrete(f.contentType, "text/plain"))
	case value.IsObject():
		header.Set("Content-Type", web.JSON)
	}
	header.Set("Content-Disposition", disposition)
	part, err := writer.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}

type file struct {
	data            []byte
	mediaType, name string // if a data URL gave them
}

func readFile(argument string, value *rawjson.Node) (content file, err error) {
	encoded := value.Text()
	if rest, isURL := strings.CutPrefix(encoded, "data:"); isURL {
		head, tail, found := strings.Cut(rest, ";base64,")
		if !found {
			return content, notAFile(argument)
		}
		head, name, _ := strings.Cut(head, ";name=")
		name, _ = url.PathUnescape(name)
		if name = path.Base(strings.ReplaceAll(name, `\`, "/")); strings.Trim(name, "./") != "" {
			content.name = name
		}
		content.mediaType, _, _ = mime.ParseMediaType(head)
		encoded = tail
	}
	if content.data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n")); err != nil || value.Kind() != '"' {
		return content, notAFile(argument)
	}
	return content, nil
}

func notAFile(argument string) error {
	return fault.New(fault.InvalidRequest, "the argument %s is not base64. It takes: %s", argument, fileHint)
}

// byName indexes an object, which may have as many members as fields.
func byName(object *rawjson.Node) map[string]*rawjson.Node {
	values := map[string]*rawjson.Node{}
	for _, member := range object.Members() {
		values[member.Name] = member.Value
	}
	return values
}
