-- model.act for Rumur, state for state. Nothing leaves a duplicating network, so the messages are bit sets of terms.
-- Deliveries that would change nothing are left out.
const
  MaxTerm: 2;

type
  Server: 0..2;

var
  term: array [Server] of 0..MaxTerm;
  role: array [Server] of enum { Follower, Candidate, Leader };
  voted: array [Server] of 0..3; -- the server's number plus 1, or 0
  votes: array [Server] of 0..7;
  requests: array [Server] of 0..(1 << MaxTerm) - 1;
  -- From each server: those to the next one, then those to the one after that.
  grants: array [Server] of 0..(1 << (2 * MaxTerm)) - 1;

startstate begin
  for s: Server do
    term[s] := 0;
    role[s] := Follower;
    voted[s] := 0;
    votes[s] := 0;
    requests[s] := 0;
    grants[s] := 0;
  end;
end;

ruleset s: Server do
  rule "campaign" term[s] < MaxTerm ==> begin
    requests[s] := requests[s] | (1 << term[s]);
    term[s] := term[s] + 1;
    voted[s] := s + 1;
    votes[s] := 1 << s;
    role[s] := Candidate;
  end;

  rule "win" role[s] = Candidate & votes[s] != (1 << s) ==> begin
    role[s] := Leader;
  end;

  -- The other server is (s + 1 + o) % 3.
  ruleset o: 0..1 do
    rule "on Grant"
      role[s] = Candidate & (votes[s] & (1 << ((s + 1 + o) % 3))) = 0
      & (grants[(s + 1 + o) % 3] & (1 << ((1 - o) * MaxTerm + term[s] - 1))) != 0 ==> begin
      votes[s] := votes[s] | (1 << ((s + 1 + o) % 3));
    end;

    ruleset t: 1..MaxTerm do
      rule "on Request" t > term[s] & (requests[(s + 1 + o) % 3] & (1 << (t - 1))) != 0 ==> begin
        term[s] := t;
        voted[s] := (s + 1 + o) % 3 + 1;
        votes[s] := 0;
        role[s] := Follower;
        grants[s] := grants[s] | (1 << (o * MaxTerm + t - 1));
      end;
    end;
  end;
end;

invariant "one_leader" forall s: Server do
  !(role[s] = Leader & role[(s + 1) % 3] = Leader & term[s] = term[(s + 1) % 3])
end;
