package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ctxgate/ctxgate/internal/upstream/mcpclient/frame"
	"github.com/ctxgate/ctxgate/provenance"
)

const (
	maxVerified = 256 << 20
	keysTimeout = 15 * time.Second
)

type verifier struct {
	cmd             *cobra.Command
	jwks, arguments string
}

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "verify",
		Usage: "FILE --jwks URL|FILE [--arguments FILE]",
		Short: "Checks the receipt in a saved answer",
		Long: `Checks that an answer is the one that the gateway signed. FILE holds a REST
answer, an MCP result or a whole MCP response, and - is standard input.`,
		CobraFunc: func(cmd *cobra.Command) {
			v := &verifier{cmd: cmd}
			cmd.Flags().StringVar(&v.jwks, "jwks", "", "The gateway's keys, as a `URL|FILE`: its /mcp/jwks.json, or a saved copy")
			cmd.Flags().StringVar(&v.arguments, "arguments", "", "A `FILE` with the call's arguments, to check them too")
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), func(_ *cobra.Command, file []string) error { return v.run(file[0]) }
			_ = cmd.MarkFlagRequired("jwks")
		},
	})
}

func (v *verifier) run(file string) error {
	answer, err := v.read(file)
	if err != nil {
		return err
	}
	keys, err := v.keys()
	if err != nil {
		return fmt.Errorf("--jwks: %w", err)
	}
	receipt, err := provenance.Verify(lastEvent(answer), keys)
	checked := "The context and the result are as signed. The arguments were not checked; --arguments does that."
	if err == nil && v.cmd.Flags().Changed("arguments") {
		var arguments []byte
		if arguments, err = v.read(v.arguments); err == nil {
			checked, err = "The context, the arguments and the result are as signed.", receipt.CheckArguments(arguments)
		}
	}
	if err != nil {
		return errors.New("not verified: " + printable(err.Error()))
	}
	_, err = fmt.Fprintf(v.cmd.OutOrStdout(), "Verified. %s\nSigned:  %s\nContext: %s\n",
		checked, time.Unix(receipt.IssuedAt, 0).UTC().Format(time.RFC3339), printable(string(receipt.Context)))
	return err
}

// lastEvent is the final message of an event stream. Any other text is returned as it is.
func lastEvent(answer []byte) []byte {
	if bytes.HasPrefix(bytes.TrimSpace(answer), []byte("{")) {
		return answer
	}
	for events := frame.NewReader(bytes.NewReader(answer), maxVerified); ; {
		event, err := events.Event(new(frame.Position))
		if err != nil {
			return answer
		}
		answer = event.Data
	}
}

func (v *verifier) read(file string) ([]byte, error) {
	if file == "-" {
		return readSavedText(v.cmd.InOrStdin())
	}
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return readSavedText(opened)
}

func (v *verifier) keys() ([]byte, error) {
	if !strings.Contains(v.jwks, "://") {
		return v.read(v.jwks)
	}
	ctx, cancel := context.WithTimeout(v.cmd.Context(), keysTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.jwks, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the address answered with status %d; a gateway's keys are at /mcp/jwks.json", response.StatusCode)
	}
	return readSavedText(response.Body)
}

func readSavedText(source io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), maxVerified+1))
	if err == nil && len(text) > maxVerified {
		err = fmt.Errorf("the input is over the limit of %d MiB", maxVerified>>20)
	}
	return text, err
}
