package documents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ctxgate/ctxgate/ftsindex"
	"github.com/ctxgate/ctxgate/internal/rawjson"
	"github.com/ctxgate/ctxgate/internal/skill"
	"github.com/ctxgate/ctxgate/internal/telemetry"
	"github.com/ctxgate/ctxgate/internal/upstream"
	"github.com/ctxgate/ctxgate/internal/web"
)

const (
	// rerankDepth is how many of the best hits are reordered.
	rerankDepth = 100
	// rerankBytes is how much of each document the reranker reads.
	rerankBytes     = 4096
	rerankTimeout   = 2 * time.Second
	maxRerankAnswer = 4 << 20
)

type rerankRequest struct {
	Model     string   `json:"model,omitempty"`
	Query     string   `json:"query"`
	Documents []string `json:"documents"`
	TopN      int      `json:"top_n"`
}

type rerankAnswer struct {
	Results []struct {
		Index int     `json:"index"`
		Score float64 `json:"relevance_score"`
	} `json:"results"`
}

// rerank gives the hits the reranker's scores and order. On an error they are as they were.
func (l *Library) rerank(ctx context.Context, service *skill.Rerank, query string, hits []ftsindex.Hit) error {
	request := rerankRequest{Model: service.Model, Query: query, TopN: len(hits)}
	for _, hit := range hits {
		text := strings.TrimSpace(hit.Title + "\n" + hit.Text[:min(len(hit.Text), rerankBytes)])
		request.Documents = append(request.Documents, strings.ToValidUTF8(text, ""))
	}
	answer, err := l.askReranker(ctx, service, request)
	if err != nil {
		return err
	}
	scores, logits := map[int]float64{}, false
	for _, result := range answer.Results {
		if _, twice := scores[result.Index]; twice || result.Index < 0 || result.Index >= len(hits) {
			return fmt.Errorf("the reranker's index %d is out of range or repeated", result.Index)
		}
		scores[result.Index], logits = result.Score, logits || result.Score < 0 || result.Score > 1
	}
	if len(scores) == 0 {
		return errors.New("the reranker's answer has no results")
	}
	for i := range hits {
		score, scored := scores[i]
		if scored && logits {
			score = 1 / (1 + math.Exp(-score))
		}
		hits[i].Score = score
	}
	slices.SortStableFunc(hits, func(a, b ftsindex.Hit) int { return cmp.Compare(b.Score, a.Score) })
	return nil
}

func (l *Library) askReranker(ctx context.Context, service *skill.Rerank, request rerankRequest) (answer rerankAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(skill.Milliseconds(service.TimeoutMS), rerankTimeout))
	defer cancel()
	options := upstream.Options{Name: "rerank", Header: http.Header{"Content-Type": {web.JSON}}, MaxAnswer: maxRerankAnswer}
	for name, value := range service.Headers {
		options.Header.Set(name, value)
	}
	var call upstream.Request
	telemetry.Inject(ctx, &call.Labels, nil)
	address, err := url.Parse(service.URL)
	if err != nil {
		return answer, options.Failed("has no usable URL", err)
	}
	response, err := l.Transport.RoundTrip(options.NewRequest(ctx, http.MethodPost, address, rawjson.From(request).Bytes(), &call))
	if err != nil {
		return answer, options.Failed("cannot be reached", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("the reranker answered HTTP %d", response.StatusCode)
	}
	body, err := options.ReadAnswer(ctx, response, nil)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(body, &answer)
}
