package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const natsEndOfBatch = "204"

// A natsConn speaks the client protocol straight to its socket, as a [device]
// does, so that the peer's load costs the machine no more than the relay's.
type natsConn struct {
	net.Conn
	incoming                *bufio.Reader
	inbox                   string
	unsent, header, message []byte
}

func dialNATS(address string) (*natsConn, error) {
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	c := &natsConn{Conn: conn, incoming: bufio.NewReader(conn), inbox: "_INBOX." + rand.Text()}
	c.unsent = appendStrings(nil, `CONNECT {"verbose": false, "headers": true, "no_responders": true}`, "\r\nSUB ", c.inbox, " 1\r\n")
	return c, nil
}

// publish queues a message, which the next wait for a reply sends.
func (c *natsConn) publish(subject string, wantReply bool, header, payload []byte) {
	c.unsent = appendStrings(c.unsent, "HPUB ", subject, " ")
	if wantReply {
		c.unsent = appendStrings(c.unsent, c.inbox, " ")
	}
	c.unsent = appendInt(append(appendInt(c.unsent, len(header)), ' '), len(header)+len(payload))
	c.unsent = append(append(append(append(c.unsent, "\r\n"...), header...), payload...), "\r\n"...)
}

// reply returns the next message, whose payload is good until the next call.
// Only a message from the server itself has a status.
func (c *natsConn) reply() (status string, payload []byte, err error) {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", nil, err
	}
	for {
		if len(c.unsent) > 0 {
			if _, err := c.Write(c.unsent); err != nil {
				return "", nil, err
			}
			c.unsent = c.unsent[:0]
		}
		line, err := c.incoming.ReadSlice('\n')
		if err != nil {
			return "", nil, err
		}
		operation, arguments, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		switch string(operation) {
		case "MSG", "HMSG":
			return c.readMessage(bytes.Fields(arguments), string(operation) == "HMSG")
		case "PING":
			c.unsent = append(c.unsent, "PONG\r\n"...)
		case "INFO":
		default:
			return "", nil, fmt.Errorf("NATS said %q", line)
		}
	}
}

// readMessage reads a message whose arguments end in its header's size, if it
// has one, and its whole size.
func (c *natsConn) readMessage(arguments [][]byte, hasHeader bool) (status string, payload []byte, err error) {
	var headerSize int
	size, err := strconv.Atoi(string(arguments[len(arguments)-1]))
	if err == nil && hasHeader {
		headerSize, err = strconv.Atoi(string(arguments[len(arguments)-2]))
	}
	if err != nil {
		return "", nil, err
	}
	c.message = slices.Grow(c.message[:0], size+len("\r\n"))[:size+len("\r\n")]
	if _, err := io.ReadFull(c.incoming, c.message); err != nil {
		return "", nil, err
	}
	if rest, ok := bytes.CutPrefix(c.message[:headerSize], []byte("NATS/1.0 ")); ok {
		status = string(rest[:len(natsEndOfBatch)])
	}
	return status, c.message[headerSize:size], nil
}

// acknowledgement waits for JetStream's answer, and returns the sequence in it.
func (c *natsConn) acknowledgement() (ports.Seq, error) {
	status, payload, err := c.reply()
	if err != nil {
		return 0, err
	}
	var answer struct {
		Seq   ports.Seq       `json:"seq"`
		Error json.RawMessage `json:"error"`
	}
	if json.Unmarshal(payload, &answer) != nil || answer.Error != nil {
		return 0, fmt.Errorf("JetStream answered %s %s", status, payload)
	}
	return answer.Seq, nil
}

func appendInt(buffer []byte, n int) []byte { return strconv.AppendInt(buffer, int64(n), 10) }
