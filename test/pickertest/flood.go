package pickertest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Flood makes requests all at once, each with a body that it sends in messages of the given size.
// It returns how many got their body back. The picker must refuse the others for lack of memory.
func (c *Client) Flood(ctx context.Context, requests, bodySize, messageSize int) (int, error) {
	body := bytes.Repeat([]byte("prompt "), bodySize)[:bodySize]
	var served atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range requests {
		group.Go(func() error {
			err := c.echo(ctx, body, messageSize)
			if err == nil {
				served.Add(1)
			} else if status.Code(err) == codes.ResourceExhausted {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return int(served.Load()), err
}

func (c *Client) echo(ctx context.Context, body []byte, messageSize int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Open(ctx)
	if err != nil {
		return err
	}
	if _, err := stream.Route(RequestHeaders(false)); err != nil {
		return err
	}
	go func() {
		left := len(body)
		for chunk := range slices.Chunk(body, messageSize) {
			if left -= len(chunk); stream.Send(RequestBody(chunk, left == 0)) != nil {
				return // ReadBody says why
			}
		}
	}()
	echoed, err := stream.ReadBody()
	if err == nil && !bytes.Equal(echoed, body) {
		return errors.New("the body came back changed")
	}
	return err
}
