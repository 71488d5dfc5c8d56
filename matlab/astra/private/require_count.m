function require_count(given, least, most, usage)
%REQUIRE_COUNT Checks how many arguments there are in the cell array GIVEN.
if numel(given) < least || numel(given) > most
    refuse('The call has the wrong number of arguments. It takes %s.', usage);
end
end
