// The worker has the bundler put the user's workflow file in this one's place.
export {};
