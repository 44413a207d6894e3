// Carril's HTTP API.

package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const routesPath = "/api/v1/routes"

// A Route has Carril's defaults for what is left out.
type Route struct {
	Name       string `json:"name"`
	Source     string `json:"source"`
	Target     string `json:"target"`
	Mode       string `json:"mode"`
	Partitions int    `json:"partitions,omitzero"`
	HotRate    int    `json:"hot_rate,omitzero"`
}

func (c *Cluster) CreateRoute(ctx context.Context, r Route) error {
	body, err := json.Marshal(r)
	if err == nil {
		_, err = c.call(ctx, http.MethodPost, routesPath, body)
	}
	return err
}

func (c *Cluster) DeleteRoute(ctx context.Context, name string) error {
	_, err := c.call(ctx, http.MethodDelete, routesPath+"/"+name, nil)
	return err
}

// Get decodes the JSON that the first node has at a path.
func (c *Cluster) Get(ctx context.Context, path string, into any) error {
	answer, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, into)
}

func (c *Cluster) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if c.Broker.Name() == KafkaName {
		return nil, errors.New("only Carril has " + path)
	}
	return c.Nodes[0].call(ctx, method, path, body)
}

func (n *Node) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+n.httpAddr+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // Nodes restart.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s answers %s: %s", method, path, response.Status, bytes.TrimSpace(answer))
	}
	return answer, err
}
