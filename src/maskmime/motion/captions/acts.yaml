# Model-labelled: no person wrote or checked these. Each act has a name, other wordings, and a way to find it in a library.
#   titled: a pattern for the descriptions of the clips to look in, in lower case and without digits
#   said:   a pattern for the captions of the stretches to look in
#   cue:    what is greatest where the act is clearest (see acts.py); by default, how busy the hands are
#   form:   loop, which goes on; once, which has a beginning and an end; or gait, which travels in a straight line

acts:
  # Sport and exercise
  swing a golf club: {titled: ^swing$, cue: hands high, form: once, also: [play golf, do a golf swing, tee off, drive a golf ball]}
  putt: {titled: ^putt$, cue: hands together, also: [putt a golf ball, sink a putt, play mini golf]}
  place a ball on the ground: {titled: ^placing (ball|tee), cue: stoop, form: once, also: [put something down, set an object down on the floor, tee up a ball, put it down]}
  throw a ball: {titled: ^throwing|^football$|football - throw|throw football, cue: throw, form: once, also: [throw, throw something, toss a stone, hurl a rock, pitch a baseball, throw a football, pass overarm, throw a grenade]}
  catch a ball: {titled: catch, said: catch, cue: reach, form: once, also: [catch, catch something, play catch, receive a pass]}
  throw a frisbee: {titled: frisbee, cue: quick hand, form: once, also: [play frisbee, fling a disc]}
  dribble a basketball: {titled: bouncing basketball, said: dribbl|bounc, cue: lively, also: [dribble, bounce a ball, bounce a basketball, play basketball]}
  defend in basketball: {titled: defensive move, cue: lively, also: [guard an opponent, play defence, do defensive slides]}
  feint and drive: {titled: ^feint|offensive move, cue: lively, also: [feint, fake left and go right, juke past a defender]}
  signal like a referee: {titled: basketball signals, also: [referee a game, make hand signals, call a foul]}
  kick a soccer ball: {titled: soccer - kick, cue: kick, form: once, also: [play soccer, take a penalty, shoot at goal]}
  do jumping jacks: {titled: jumping jacks, cue: jacks, also: [do star jumps, do a jumping jack, exercise, work out, warm up]}
  jog in place: {titled: jumping jacks, said: (jog|run)\w* in place, cue: treading, also: [run on the spot, run in place, do high knees]}
  twist the torso: {titled: side twists, cue: twist, also: [do side twists, twist at the waist, twist from side to side]}
  touch the toes: {said: 'bends (over|down).*touch.*toes', cue: fold, form: once, also: [do toe touches, stretch the hamstrings, bend down to the feet]}
  lunge: {titled: lunges, cue: low, form: once, also: [do lunges, step into a deep lunge]}
  lift weights: {titled: weight lifting, also: [do bicep curls, pump iron, lift a barbell, lift dumbbells]}
  flex the muscles: {titled: flexing, also: [flex, pose like a bodybuilder, show off the biceps]}
  circle the arms: {titled: stretch|range of motion, said: 'arm circ|arms in (a )?circ|windmill', cue: quick hand, also: [do arm circles, windmill the arms, rotate the arms]}
  swing the arms: {titled: swing arms, also: [swing both arms back and forth, loosen the arms]}
  stretch the body: {titled: ^stretching$|^stretch -, also: [do some stretches, limber up, loosen up]}
  bend to the side: {titled: range of motion|stretch, cue: side bend, form: once, also: [do side bends, lean to the side, lean sideways]}
  do yoga: {titled: ^yoga|sun salutation, also: [hold a yoga pose, do a sun salutation, practise yoga]}
  balance on one leg: {titled: balance on one leg, cue: one leg, also: [stand on one leg, stand on one foot, lift one leg]}
  row a boat: {titled: ^rowing, also: [row, pull on the oars, paddle a canoe]}
  fish: {titled: ^fishing, also: [cast a fishing rod, reel in a fish, cast a line]}
  shoot a bow: {titled: bow and arrow, also: [shoot a bow and arrow, do archery, draw a bow, fire an arrow]}
  shoot a gun: {titled: shooting a gun, cue: reach, also: [shoot, fire a pistol, aim a gun, aim a rifle]}
  draw a gun: {titled: pulling a gun, cue: quick hand, form: once, also: [pull a gun, draw a pistol from a holster]}
  fake a shot: {titled: ^fake shot, cue: hands high, form: once, also: [do a pump fake, do a shot fake]}
  # Jumps
  jump forward: {titled: ^forward jump|jump forward|^hop forward, cue: flight, form: once, also: [leap forward, hop forward, do a long jump, do a broad jump, jump ahead, jump over something, jump across a gap]}
  jump sideways: {titled: jumping sideways, cue: flight, form: once, also: [jump to the right, jump to the side, hop from side to side]}
  jump and turn: {titled: 'jump turn|hop (and )?turn', cue: flight, form: once, also: [do a jump turn, spin in the air, do a spinning jump, jump around]}
  reach for something high: {titled: jump up to grab, cue: hands high, form: once, also: [stretch up to grab something, reach for a high shelf]}
  hop on one foot: {titled: hop on (left|one) foot, cue: hopping, also: [hop on one leg, hop on the right foot]}
  play hopscotch: {titled: hopscotch, cue: lively, also: [hopscotch]}
  leap while running: {titled: ^run leap|^run jump over|walk to leap|run to jump, cue: flight, form: once, also: [take a running jump, hurdle, leap over an obstacle]}
  click the heels: {titled: singing in the rain, cue: flight, form: once, also: [do a heel click, jump and click the heels]}
  # Fighting
  box: {titled: ^boxing, also: [shadow box, fight like a boxer, spar, fight, throw a combination of punches]}
  throw a hook: {titled: ^hook, cue: quick hand, form: once, also: [throw a right hook, throw a left hook, swing a hook punch]}
  throw an uppercut: {titled: uppercut, cue: quick hand, form: once, also: [uppercut, punch upwards]}
  punch to the body: {titled: ^body (cross|jab|hook), cue: quick hand, form: once, also: [throw a body shot, punch low]}
  strike with a backfist: {titled: backfist, cue: quick hand, form: once, also: [backhand someone, slap someone]}
  block a blow: {titled: ^block|blocks$, cue: quick hand, form: once, also: [block, parry, block a punch, defend against an attack]}
  dodge: {titled: ^dodge, cue: side bend, form: once, also: [dodge a punch, evade a blow, slip to the side]}
  duck a punch: {titled: ^duck, cue: stoop, form: once, also: [duck, bob and weave]}
  stand on guard: {titled: ^bounce$|switch stance, cue: lively, also: [take a fighting stance, put the fists up, bounce on the toes, get ready to fight]}
  advance on guard: {titled: advance$, cue: lively, also: [advance in a fighting stance, close in on an opponent]}
  retreat on guard: {titled: retreat$, cue: lively, also: [retreat in a fighting stance, back off from an opponent]}
  do a roundhouse kick: {titled: ^roundhouse|mawashigeri, cue: kick, form: once, also: [roundhouse, throw a turning kick]}
  do a side kick: {titled: ^sidekick|yokogeri, cue: kick, form: once, also: [kick to the side, kick sideways]}
  do a push kick: {titled: push kick, cue: kick, form: once, also: [kick a door open, thrust kick]}
  do a crescent kick: {titled: ^crescent|axe kick, cue: kick, form: once, also: [do an axe kick]}
  do a back kick: {titled: ^back kick, cue: kick, form: once, also: [kick backwards, kick behind, do a donkey kick]}
  do a spinning kick: {titled: spin crescent|spinning back kick|spin kick, cue: kick, form: once, also: [do a spin kick, do a spinning back kick]}
  do a jump kick: {titled: ^jump kick, cue: kick, form: once, also: [do a flying kick]}
  do a double kick: {titled: ^double kick, cue: kick, form: once, also: [double kick]}
  do karate: {titled: bassai|empi|heiansyodan|gedanbarai|oiduki|syutouuke, cue: lively, also: [perform a kata, practise martial arts, do kung fu, do taekwondo]}
  taunt: {titled: taunt, also: [beckon, gesture come here, challenge an opponent]}
  celebrate a victory: {titled: ^victory, cue: hand high, also: [pump a fist, celebrate, celebrate a win]}
  # Dance
  dance salsa: {titled: salsa, cue: lively, also: [salsa, do a latin dance, dance the mambo, dance with a partner]}
  dance ballet: {titled: ^dance - (glissade|small jetes|arms held|expressive|sideways|lean), cue: wide, also: [dance like a ballerina, do a modern dance, dance gracefully]}
  pirouette: {titled: pirouette|whirl, cue: spin, form: once, also: [do a pirouette, spin like a ballerina, twirl, spin on one foot, whirl]}
  do an arabesque: {titled: arabesque, cue: one leg, form: once, also: [hold a ballet pose, lift a leg behind]}
  dance with the arms overhead: {titled: ^hippo, cue: hands high, also: [dance with the hands in the air]}
  dance like a bear: {titled: ^dancing bear, cue: lively, also: [be a dancing bear]}
  dance the charleston: {titled: charleston, cue: lively, also: [do a twenties dance, dance like a flapper]}
  dance the lindy hop: {titled: 'lindy ?hop', cue: lively, also: [swing dance, jive]}
  dance the lambada: {titled: lambada, cue: lively, also: [shake the hips, sway the hips, belly dance]}
  dance the macarena: {titled: macarena, also: [macarena]}
  do the chicken dance: {titled: chicken dance, also: [flap the elbows]}
  do a russian dance: {titled: russian dance, cue: lively, also: [dance like a cossack, do a squat dance]}
  dance like a cartoon: {titled: mickey dance, cue: lively, also: [do a silly dance, do a goofy dance, do a happy dance]}
  moonwalk: {titled: moonwalk, cue: lively, also: [do the moonwalk, dance like Michael Jackson]}
  act out a little teapot: {titled: teapot, also: [do the teapot song, act out a nursery rhyme]}
  curtsey: {titled: curtsey, cue: low, form: once, also: [do a curtsey, drop a curtsy]}
  sway: {titled: ^sway|shifting weight, cue: lively, also: [sway from side to side, shift the weight, rock from foot to foot]}
  # Chores and work
  sweep the floor: {titled: ^sweep|pushing broom, also: [sweep, use a broom, push a broom, sweep up]}
  mop the floor: {titled: ^mop floor, also: [mop, use a mop]}
  vacuum: {titled: vacuuming, also: [hoover, use a vacuum cleaner, vacuum the floor]}
  wash a window: {titled: '(wash|clean)\w* (a )?window', cue: hand high, also: [clean the glass, polish a surface, wipe a mirror, scrub a wall, wipe a board, clean]}
  rake: {titled: ^rak(e|ing), also: [rake leaves, rake the lawn, hoe the garden]}
  dig: {titled: ^digging, also: [dig a hole, shovel snow, shovel dirt, use a spade]}
  plant a flower: {titled: ^planting, cue: stoop, also: [garden, plant a tree, do some gardening]}
  chop wood: {titled: chopping wood, cue: quick hand, also: [swing an axe, split logs, chop down a tree, swing a sledgehammer]}
  saw: {titled: ^sawing, also: [saw wood, use a hand saw, cut a board]}
  hammer: {titled: ^hammering, also: [hammer a nail, use a hammer]}
  turn a wrench: {titled: ^bolt, also: [tighten a bolt, use a spanner, repair a machine]}
  use a screwdriver: {titled: screwing$, also: [drive a screw, unscrew something]}
  paint: {titled: ^painting, also: [paint a picture, paint with a brush, paint a fence]}
  hang a picture: {titled: 'hanging (a )?picture', cue: hands high, also: [put a frame on the wall, hang something up]}
  write on a board: {titled: chalkboard, cue: hand high, also: [write on a chalkboard, draw on a whiteboard, write]}
  coil a rope: {titled: coiling, also: [wind up a cable, gather a hose]}
  sew: {titled: ^sewing, also: [stitch, pull a needle and thread]}
  lift a box: {titled: ^lift box|box lift|^pick up box|moving heavy box, cue: stoop, form: once, also: [lift something heavy, pick up a crate with both hands, heave a load]}
  put down a box: {titled: ^put down box, cue: stoop, form: once, also: [set a crate down with both hands, lower a box to the floor]}
  move a stool: {titled: moving a stool, cue: lively, also: [move furniture, shift a stool]}
  tidy up: {titled: ^cleaning up, also: [clean up, clear up a mess, tidy the room]}
  reach across a table: {titled: ^lean forward.*reach, cue: reach, form: once, also: [lean forward and reach, lean over to grab something]}
  pull out a nail: {titled: pulling a nail, also: [pry out a nail, use a crowbar]}
  open a box: {titled: opening a box|closing a box, also: [unpack a parcel, close a box, unwrap a present]}
  open an umbrella: {titled: opening.*umbrella, also: [put up an umbrella, hold an umbrella, close an umbrella]}
  push a swing: {titled: 'pushing (a )?swing', cue: reach, also: [push, push something, shove someone, push with both hands]}
  drag something heavy: {titled: drag heavy, cue: lively, also: [drag, pull, pull a heavy load, haul a sack, pull something]}
  search the ground: {titled: poking around, cue: stoop, also: [look for something on the floor, poke around]}
  chop vegetables: {titled: chopping onions|^slicing, also: [chop onions, slice bread, cut with a knife, prepare food]}
  stir: {titled: mixing batter, also: [mix batter, whisk eggs, stir a bowl, stir the soup, cook]}
  knead dough: {titled: dough, also: [knead, make bread, bake]}
  make coffee: {titled: making coffee, also: [pour a drink, pour water]}
  type: {titled: typing, also: [type on a keyboard, use a laptop, work at a computer]}
  drive a car: {titled: ^driving, also: [drive, turn a steering wheel, steer]}
  direct traffic: {titled: direct traffic, also: [wave cars through, act like a traffic cop]}
  roll the forearms: {titled: revolve forearms, also: [roll the hands around each other, signal travelling]}
  pay: {titled: buying something|paying for, also: [buy something, hand over money, give something to someone]}
  film with a camera: {titled: taking a movie, also: [take a photo, record a video, take a picture]}
  # Daily life
  eat: {titled: ^eating (a sandwich|dinner)|^eating$, cue: face, also: [eat food, have a meal, take a bite, eat a snack]}
  eat soup: {titled: eating soup, also: [eat with a spoon, eat cereal]}
  chug a drink: {titled: ^chug, cue: face, also: [chug a beer, gulp it down]}
  open a bottle: {titled: unscrew bottlecap, cue: hands together, also: [unscrew a cap, open a jar, twist off a lid]}
  smoke: {titled: smoking, cue: face, also: [smoke a cigarette, puff on a cigar]}
  brush the teeth: {titled: brushing teeth, cue: face, also: [use a toothbrush, clean the teeth]}
  comb the hair: {titled: combing hair, cue: hand high, also: [brush the hair, fix the hair]}
  shave: {titled: ^shaving, cue: face, also: [shave the face, use a razor]}
  wash the body: {titled: ^washing$, also: [take a shower, wash the face, wash the hair, wash]}
  put on deodorant: {titled: deoderant, cue: hand high, also: [apply deodorant, spray the armpits]}
  put on a coat: {titled: 'putting on (a )?(coat|jacket|button)', also: [get dressed, put on clothes, put on a shirt]}
  pull on a sweater: {titled: putting on a (sweater|pull over|dress), cue: hands high, also: [put on a sweater, pull a jumper over the head]}
  put on a hat: {titled: putting on a (hat|ball cap), cue: hand high, form: once, also: [put on a cap, adjust a hat, put on a helmet]}
  put on headphones: {titled: headphones, cue: hands high, also: [listen to music, cover the ears]}
  answer the phone: {titled: answering .*phone, cue: face, also: [make a phone call, hold a phone to the ear, talk on a mobile, chat on a cell phone, call someone]}
  use a phone: {titled: dialing phone|palm pilot, also: [dial a number, send a text message, tap on a tablet, look at a smartphone]}
  use a remote control: {titled: channel surfing, also: [change the channel, flick through the channels]}
  check the time: {titled: wait, said: watch, cue: wrist, form: once, also: [look at a watch, check a wristwatch]}
  wait impatiently: {titled: ^wait$|normal wait, cue: glance, also: [wait for a bus, fidget, be bored, stand around restlessly]}
  look around: {titled: '^look(ing)? around|^look$', cue: glance, also: [look left and right, glance about, scan the surroundings, look over the shoulder, look behind, search for someone]}
  peek: {titled: ^peeping, also: [peek round a corner, peep, spy on someone]}
  play peekaboo: {titled: 'peek ?a ?boo', cue: face, also: [hide the face, cover the eyes]}
  hold a baby: {titled: holding a baby, also: [cradle a baby, rock a child to sleep]}
  shake hands: {titled: shaking hands, cue: reach, also: [give a handshake, shake someone's hand]}
  talk with the hands: {titled: ^teaching, also: [talk, explain something, have a conversation, give a speech, gesticulate, chat, tell a story]}
  argue: {titled: ^arguing|^upset, also: [quarrel, scold someone, be angry, shout at someone, rant]}
  swat a fly: {titled: swatting, cue: quick hand, also: [shoo away a wasp, swat at insects]}
  scratch the head: {said: 'scratch\w* (\w+ )?(\w+ )?head', cue: hand high, also: [be puzzled, be confused, rub the head]}
  clap: {titled: chicken dance, said: \bclap, cue: clap, also: [clap the hands, applaud, give a round of applause]}
  # Music and moods
  play the drums: {titled: drum, also: [drum, beat a drum]}
  play the piano: {titled: piano, cue: reach, also: [play a keyboard instrument, play the organ]}
  play the violin: {titled: violin, cue: face, also: [play the fiddle]}
  conduct an orchestra: {titled: conducting, also: [conduct, wave a baton]}
  cast a spell: {titled: cast spell, also: [do magic, act like a wizard, wave a wand]}
  laugh: {titled: ^laugh, also: [laugh hard, giggle, double over with laughter]}
  cry: {titled: ^crying, cue: face, also: [sob, weep, wipe away tears]}
  shiver: {titled: ^freezing|^cold$, also: [be cold, rub the arms for warmth, tremble]}
  shrug: {titled: ^shrug, cue: quick hand, form: once, also: [shrug the shoulders, gesture who knows]}
  yawn: {titled: yawn, cue: hands high, also: [stretch and yawn, be sleepy, wake up with a stretch]}
  cower: {titled: ^scared$, cue: face, also: [be scared, flinch in fear, be afraid, recoil in terror]}
  be startled: {titled: surprised, cue: lively, also: [be surprised, jump in surprise, react in shock]}
  be excited: {titled: ^very happy, also: [be happy, be overjoyed, bounce with excitement]}
  stumble: {titled: small stumble|^clumsy, cue: lively, also: [trip, lose balance, trip over something]}
  # Creatures
  act like a monkey: {titled: ^monkey( \(|$), also: [imitate an ape, act like a chimp, scratch like a chimpanzee]}
  act like a gorilla: {titled: gorilla, also: [beat the chest, move like King Kong]}
  act like a bear: {titled: ^bear, also: [imitate a grizzly, claw like a bear]}
  act like an elephant: {titled: ^elephant, also: [swing an arm like a trunk]}
  act like a cat: {titled: ^cat( \(|$), also: [paw like a kitten, groom like a cat]}
  act like a dog: {titled: ^dog, also: [beg like a puppy]}
  act like a mouse: {titled: '^mouse|squirrel \(|chip ?m[ou]nk', also: [scurry like a squirrel, nibble like a rodent]}
  act like a snake: {titled: ^snake, also: [slither, wriggle]}
  act like a ghost: {titled: ^ghost, also: [haunt, float like a spirit]}
  act like a prairie dog: {titled: prairie dog, also: [act like a meerkat, hold the paws up]}
  act like a praying mantis: {titled: mantis, also: [act like an insect, act like a bug]}
  act like a tiger: {titled: ^tiger, also: [act like a lion, swipe with the claws]}
  act like a genie: {titled: ^genie, also: [grant a wish]}
  act like a superhero: {titled: ^superhero, also: [pretend to be Superman]}
  hover like a hummingbird: {titled: hummingbird, also: [act like a hummingbird, buzz like a bee]}
  flap like a bird: {titled: ^bird|pterosaur|^dragon, cue: wide, also: [flap the arms, flap the wings, fly like a bird, fly like a dragon]}
  fly like an airplane: {titled: ^airplane, cue: wide, also: [pretend to be a plane]}
  # Ways of walking
  waddle like a penguin: {titled: ^penguin, cue: lively, form: gait, also: [waddle, walk like a penguin]}
  walk like a robot: {titled: ^robot$|walk digital$, cue: lively, form: gait, also: [act like a robot, walk mechanically, do the robot]}
  walk stiffly: {titled: stiff walk|stiff arms, cue: lively, form: gait, also: [walk with stiff legs, walk rigidly]}
  walk on tiptoe: {titled: ^walk on toes$, cue: lively, form: gait, also: [walk on the toes]}
  walk bent forward: {titled: ^walk bent forward, cue: lively, form: gait, also: [walk bent over, walk hunched over, walk stooping]}
  walk with the arms out: {titled: walk with arms out, cue: wide, form: gait, also: [walk a tightrope, walk on a balance beam, balance along a line]}
  walk angrily: {titled: walk with anger, cue: lively, form: gait, also: [storm off, stomp off in frustration]}
  walk fearfully: {titled: scared walk|^scared$, cue: lively, form: gait, also: [walk scared, walk nervously]}
  walk shyly: {titled: ^shy, cue: lively, form: gait, also: [walk timidly, walk bashfully]}
  walk like a model: {titled: '^sexy( lady)?( walk)?$', cue: lively, form: gait, also: [walk seductively, strut on a catwalk, sashay, walk swinging the hips]}
  walk elegantly: {titled: graceful lady walk|^lavish, cue: lively, form: gait, also: [walk gracefully, walk like a queen]}
  walk like a cool guy: {titled: '^(too )?cool', cue: lively, form: gait, also: [walk coolly, walk like a gangster]}
  walk like a child: {titled: childish, cue: lively, form: gait, also: [walk childishly, toddle]}
  walk like a cartoon: {titled: ^mickey walk, cue: lively, form: gait, also: [do a cartoon walk, walk like Mickey Mouse]}
  walk like a teenager: {titled: gangly teen walk, cue: lively, form: gait, also: [walk loosely, lope along]}
  walk bouncily: {titled: bouncy walk, cue: lively, form: gait, also: [do a bouncy walk, bob along]}
  walk with a sore stomach: {titled: hurt stomach, cue: lively, form: gait, also: [walk clutching the belly, walk holding a wound]}
  drag a leg: {titled: drag bad leg|wounded leg, cue: lively, form: gait, also: [drag a wounded leg, walk dragging one foot]}
  walk with the legs apart: {titled: legs apart, cue: lively, form: gait, also: [walk like a cowboy, walk bow-legged]}
  walk with the toes out: {titled: duck footed, cue: lively, form: gait, also: [walk like a duck, walk like Charlie Chaplin]}
  walk pigeon-toed: {titled: pigeon toed, cue: lively, form: gait, also: [walk with the toes in]}
  walk with wild arms: {titled: wild arms, cue: lively, form: gait, also: [walk flailing the arms]}
  walk with wild legs: {titled: wild legs|flamingo, cue: lively, form: gait, also: [walk lifting the legs high, walk like a flamingo, goose step]}
  walk swinging the shoulders: {titled: swinging shoulders, cue: lively, form: gait, also: [walk with rolling shoulders]}
  walk leaning to the side: {titled: walk leaning, cue: lively, form: gait, also: [walk lopsided]}
  walk looking around: {titled: careful walk, cue: lively, form: gait, also: [walk cautiously, patrol, walk warily]}
  scurry: {titled: ^quail, cue: lively, form: gait, also: [take quick little steps, take tiny steps]}
  carry a suitcase: {titled: suitcase, cue: lively, form: gait, also: [carry a heavy bag, walk with luggage, carry a bucket]}
  carry a box: {titled: ^(walk with box|walk and carry), cue: reach, form: gait, also: [carry something, walk holding a parcel, carry a tray]}
  run with a box: {titled: ^run with box, cue: reach, form: gait, also: [run carrying something, run holding a parcel]}
  back away bowing: {titled: ^walk backwards bent, cue: lively, also: [walk backwards bent over, back away stooping]}
  skip: {titled: '^skip(ping)?$|to skip|skip to', cue: flight, form: gait, also: [skip forward, skip like a child, skip along happily]}
  pace back and forth: {titled: ^pacing|^walk and turn \(, cue: lively, also: [pace, pace the room, walk back and forth, walk up and down]}
  walk in a zigzag: {titled: 'walk zig ?zag', cue: lively, also: [zigzag, weave from side to side]}
  walk a figure eight: {titled: ^walk figure, cue: lively, also: [walk in a figure eight, trace an eight]}
  duck under something: {titled: run duck underneath, cue: stoop, form: once, also: [duck under a bar]}
  # On the floor and in the air
  kneel: {titled: (ready|walk) to crouch|^crouch$, said: kneel, cue: low, form: once, also: [kneel down, get down on one knee, take a knee, propose]}
  crawl: {titled: ^crawl(ing| forward)|walk crawl, cue: low, also: [crawl on all fours, crawl on hands and knees, crawl forward]}
  lie down: {titled: ^lay down|crouch to lie, cue: low, form: once, also: [lie on the floor, lie on the back, go to sleep]}
  get up from the floor: {titled: lie to crouch, form: once, cue: low, also: [rise from the ground]}
  fall over: {titled: fall on face|peel slip, cue: low, form: once, also: [fall, fall down, collapse, slip and fall, faint, drop dead]}
  roll forward: {titled: dive over roll|leg roll, cue: stoop, form: once, also: [do a forward roll, somersault, roll on the floor, tumble, roll]}
  roll backward: {titled: summersult, cue: stoop, form: once, also: [do a backward roll]}
  do a cartwheel: {titled: '^cart ?wheels?$', cue: kick, form: once, also: [cartwheel]}
  do a backflip: {titled: ^backflip$, cue: kick, form: once, also: [backflip, flip, do a back somersault]}
  do a handspring: {titled: hand spring|front hand flip, cue: kick, form: once, also: [do a front flip]}
  do a handstand: {titled: 'hand ?stand', cue: kick, form: once, also: [stand on the hands, walk on the hands, do a headstand]}
  breakdance: {titled: 'break ?dance|fancy foot work', cue: low, also: [break dance, do a windmill on the floor]}
  do capoeira: {titled: capoeira, cue: lively, also: [capoeira]}

# Kinds of thing that people ask for and the shipped clips do not show. A prompt that is nearest to one of these warns.
unshown:
  [swim, dive into a pool, surf, sail, fly, climb, climb a ladder, climb a wall, climb stairs, ride a bike, ride a horse,
   skate, skateboard, ski, snowboard, jump rope, jump backwards, do push-ups, do sit-ups, do a plank, do burpees, do the splits,
   hang from a bar, play tennis, play badminton, play table tennis, play cricket, play hockey, play billiards, go bowling,
   swing a baseball bat, shoot a basketball, shoot a free throw, hit a home run, bungee jump, swing a sword, fence, stab with a knife, wrestle, tackle someone, juggle,
   play the guitar, play the flute, play the trumpet, play the cello, play cards, play chess, sing, whistle, read a book,
   open a door, close a door, knock on a door, press a button, push a cart, pull a rope, iron a shirt, fold laundry,
   wash the dishes, mow the lawn, water the plants, feed an animal, pet a dog, walk the dog, hug someone, kiss, blow a kiss,
   nod, shake the head, salute, give a thumbs up, snap the fingers, wink, smile, sneeze, cough, pray, meditate, high five,
   sit down, sit on the floor, sit cross-legged, dance the waltz, dance the tango, tap dance, take off the shoes]
