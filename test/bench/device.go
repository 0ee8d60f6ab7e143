package main

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// A device is one key on one connection to a relay. It shares the machine with
// the relay, so it writes HTTP to its socket itself, and never retries a load.
type device struct {
	net.Conn
	host        string
	answers     *bufio.Reader
	key         ed25519.PrivateKey
	incarnation ports.Incarnation
	request     []byte
	answer      bytes.Buffer
}

func dialDevice(address string, key ed25519.PrivateKey, incarnation ports.Incarnation) (*device, error) {
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	return &device{Conn: conn, host: address, answers: bufio.NewReader(conn), key: key, incarnation: incarnation}, nil
}

// call signs and sends a request. Its answer is good until the next call.
func (d *device) call(target wire.Target, mediaType string, body []byte) ([]byte, error) {
	now := time.Now()
	headers := wire.SignRequest(d.key, target, body, d.incarnation, now)
	query := target.Query
	if query != "" {
		query = "?" + query
	}
	d.request = appendStrings(d.request[:0],
		target.Method, " ", target.Path, query, " HTTP/1.1\r\nHost: ", d.host,
		"\r\n"+wire.HeaderDigest+": ", headers.Digest,
		"\r\n"+wire.HeaderIncarnation+": ", headers.Incarnation,
		"\r\n"+wire.HeaderInput+": ", headers.Input,
		"\r\n"+wire.HeaderSignature+": ", headers.Signature,
		"\r\nContent-Type: ", mediaType,
		"\r\nContent-Length: ", strconv.Itoa(len(body)), "\r\n\r\n")
	if err := d.SetDeadline(now.Add(patience)); err != nil {
		return nil, err
	}
	if _, err := (&net.Buffers{d.request, body}).WriteTo(d.Conn); err != nil {
		return nil, err
	}
	return d.readAnswer()
}

func (d *device) readAnswer() ([]byte, error) {
	response, err := http.ReadResponse(d.answers, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	d.answer.Reset()
	if _, err := d.answer.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return d.answer.Bytes(), nil
	}
	var problem wire.Problem
	if json.Unmarshal(d.answer.Bytes(), &problem) != nil {
		return nil, fmt.Errorf("the relay answered %s: %.200q", response.Status, d.answer.Bytes())
	}
	d.incarnation = problem.Incarnation
	return nil, fmt.Errorf("the relay answered %s: %w", response.Status, problem.Err())
}

// create makes the pool, and learns the relay's incarnation on the way.
func (d *device) create(creation ports.Creation) error {
	body, err := json.Marshal(creation)
	if err != nil {
		return err
	}
	if _, err = d.call(wire.CreateTarget(), wire.TypeJSON, body); errors.Is(err, wire.ErrStaleIncarnation) {
		_, err = d.call(wire.CreateTarget(), wire.TypeJSON, body)
	}
	return err
}

func appendStrings(buffer []byte, parts ...string) []byte {
	for _, part := range parts {
		buffer = append(buffer, part...)
	}
	return buffer
}
