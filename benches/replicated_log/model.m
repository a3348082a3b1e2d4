-- model.act for Rumur, state for state. A log or a queue of values is a bit string, with its first value lowest.
-- A queue's length, and the Acks in flight, follow from the lengths of the logs and from `matched`.
const
  Followers: 2;
  Length: 4;
  Full: (1 << Length) - 1;

type
  Follower: 0..Followers - 1;

var
  entries: 0..Full;
  length: 0..Length;
  commit: 0..Length;
  copy: array [Follower] of 0..Full;
  queue: array [Follower] of 0..Full;
  copied: array [Follower] of 0..Length;
  matched: array [Follower] of 0..Length;

startstate begin
  entries := 0;
  length := 0;
  commit := 0;
  for f: Follower do
    copy[f] := 0;
    queue[f] := 0;
    copied[f] := 0;
    matched[f] := 0;
  end;
end;

ruleset value: 0..1 do
  rule "request" length < Length ==> begin
    entries := entries | (value << length);
    for f: Follower do queue[f] := queue[f] | (value << (length - copied[f])); end;
    length := length + 1;
  end;
end;

ruleset f: Follower do
  -- A follower's log changes nowhere else, so `prefixes` is checked here and not on every step.
  rule "on Append" copied[f] < length ==> begin
    copy[f] := copy[f] | ((queue[f] & 1) << copied[f]);
    queue[f] := queue[f] >> 1;
    copied[f] := copied[f] + 1;
    assert copy[f] = (entries & ((1 << copied[f]) - 1)) "prefixes";
  end;

  -- Likewise for `commit_is_stored`.
  rule "on Ack" matched[f] < copied[f] ==>
  var past: 0..Followers + 1; stored: 0..Followers + 1;
  begin
    matched[f] := matched[f] + 1;
    if matched[f] > commit then
      past := 1;
      stored := 1;
      for g: Follower do
        if matched[g] > commit then past := past + 1; end;
        if copied[g] > commit then stored := stored + 1; end;
      end;
      if 2 * past > Followers + 1 then
        commit := commit + 1;
        assert 2 * stored > Followers + 1 "commit_is_stored";
      end;
    end;
  end;
end;
